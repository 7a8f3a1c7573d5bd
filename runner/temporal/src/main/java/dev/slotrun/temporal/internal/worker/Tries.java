package dev.slotrun.temporal.internal.worker;

import dev.slotrun.relay.Failure;
import dev.slotrun.relay.spi.Retry;
import dev.slotrun.temporal.internal.run.Entries.End;
import dev.slotrun.temporal.internal.store.Content;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What the ended attempts at one node add up to. Only those of the current pass count against its retry policy.
 *
 * @param latest how the latest attempt of this pass ended
 * @param lastFailure the latest that used an attempt
 * @param artifacts the versions that an attempt has pinned
 */
record Tries(
        int failures,
        int losses,
        int waits,
        int interruptions,
        @Nullable Failure latest,
        @Nullable Failure lastFailure,
        @Nullable Content artifacts) {
    static final Tries NONE = new Tries(0, 0, 0, 0, null, null, null);

    /** A node that takes down each worker that runs it must not go round them all without end. */
    private static final int MOST_INTERRUPTIONS = 10;

    Tries plus(End end, boolean inThisPass) {
        Content pinned = end.artifacts() == null ? artifacts : end.artifacts();
        Failure failure = end.failure();
        if (failure == null || !inThisPass) {
            return new Tries(failures, losses, waits, interruptions, latest, lastFailure, pinned);
        }
        boolean counts = failure.kind().usesAnAttempt();
        return new Tries(
                failures + (counts ? 1 : 0),
                losses + (failure.kind() == Failure.Kind.LOST ? 1 : 0),
                waits + (failure.kind() == Failure.Kind.BUSY ? 1 : 0),
                interruptions + (failure.kind() == Failure.Kind.INTERRUPTED ? 1 : 0),
                failure,
                counts ? failure : lastFailure,
                pinned);
    }

    /** How long until the next attempt, or null if there is to be none. */
    @Nullable
    Duration nextIn(Retry retry) {
        if (latest == null) {
            return Duration.ZERO;
        }
        // Here an interruption is a worker that went away, and the node goes on elsewhere.
        if (latest.kind() == Failure.Kind.INTERRUPTED) {
            return interruptions < MOST_INTERRUPTIONS ? Duration.ZERO : null;
        }
        return retry.nextAttemptIn(latest, failures, losses, waits);
    }
}
