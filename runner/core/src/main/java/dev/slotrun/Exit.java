package dev.slotrun;

import java.time.Duration;

/** How a command ended. A command that never ran has no exit: that is a {@link RunnerException}. */
public sealed interface Exit {

    /** It ended by itself. Death by a signal is 128 plus the signal. */
    record Code(int value) implements Exit {}

    /** It was ended at its deadline. */
    record TimedOut(Duration limit) implements Exit {}

    /** It failed with {@code code} after reaching a limit. */
    record LimitExceeded(Resource resource, int code) implements Exit {}

    /** It was ended through its {@link Cancellation}, by an interrupt, or because the runner closed. */
    record Cancelled() implements Exit {}

    /** What a command can run out of. */
    enum Resource {
        /** See {@link Limits#memoryMb}. */
        MEMORY,
        /** See {@link Limits#processes}. */
        PROCESSES,
        /** See {@link Limits#tmpMb}. */
        TMP,
        /** See {@link Limits#writeMb}. */
        WRITE
    }
}
