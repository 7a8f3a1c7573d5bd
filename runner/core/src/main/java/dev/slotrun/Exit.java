package dev.slotrun;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** How a command ended. A command that never ran has no exit: that is a {@link RunnerException}. */
public sealed interface Exit {

    /** It ended by itself. Death by a signal is 128 plus the signal. */
    record Code(int value) implements Exit {
        /** Linux's, in order. A dash is one that ends no process. */
        private static final List<String> SIGNALS = List.of(
                "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT - - - - - - - XCPU XFSZ VTALRM PROF - IO PWR SYS"
                        .split(" "));

        /** The signal that this code stands for, such as {@code SIGSEGV} for 139. */
        public Optional<String> signal() {
            boolean fatal = value > 128
                    && value <= 128 + SIGNALS.size()
                    && !SIGNALS.get(value - 129).equals("-");
            return fatal ? Optional.of("SIG" + SIGNALS.get(value - 129)) : Optional.empty();
        }
    }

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
