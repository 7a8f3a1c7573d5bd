package dev.slotrun.relay.engine;

import dev.slotrun.relay.Failure;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What the failed attempts at one step add up to, since the run began or was last resumed.
 *
 * @param number that of the latest, which ended {@code at} in this way
 */
public record Tries(
        int number,
        long at,
        Failure.Kind kind,
        long retryAfterMillis,
        int failures,
        int losses,
        int waits,
        int interruptions) {
    /** A loss uses no attempt, but a runner that keeps losing one node will not do better the next time. */
    private static final int MOST_LOSSES = 3;
    /** A node that takes down each worker that runs it must not go round them all without end. */
    private static final int MOST_INTERRUPTIONS = 10;

    private static final Duration PAUSE = Duration.ofMillis(500);
    /** Some six minutes of waits of up to four seconds, and then some three hours of waits of a minute. */
    private static final int QUICK_WAITS = 100;

    private static final int MOST_WAITS = 300;

    static final Tries NONE = new Tries(0, 0, Failure.Kind.INTERRUPTED, 0, 0, 0, 0, 0);

    Tries plus(int attempt, long endedAt, Failure failure) {
        Failure.Kind how = failure.kind();
        return new Tries(
                attempt,
                endedAt,
                how,
                failure.retryAfterMillis(),
                failures + (how.usesAnAttempt() ? 1 : 0),
                losses + (how == Failure.Kind.LOST ? 1 : 0),
                waits + (how == Failure.Kind.BUSY ? 1 : 0),
                interruptions + (how == Failure.Kind.INTERRUPTED ? 1 : 0));
    }

    /** The pause between the latest attempt and the next, or null if there is to be none. */
    public @Nullable Duration pause(Retry retry) {
        return switch (kind) {
            case FAILED, REJECTED ->
                failures >= retry.maxAttempts()
                        ? null
                        : Duration.ofMillis(Math.max(retry.waitAfter(failures).toMillis(), retryAfterMillis));
            case LOST -> losses < MOST_LOSSES ? PAUSE : null;
            case BUSY ->
                waits >= MOST_WAITS
                        ? null
                        : waits > QUICK_WAITS ? Duration.ofMinutes(1) : PAUSE.multipliedBy(Math.clamp(waits, 1, 8));
            case INTERRUPTED -> interruptions < MOST_INTERRUPTIONS ? Duration.ZERO : null;
            case PERMANENT -> null;
        };
    }
}
