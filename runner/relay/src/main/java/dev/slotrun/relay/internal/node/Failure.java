package dev.slotrun.relay.internal.node;

import dev.slotrun.relay.internal.plan.Retry;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * An attempt that did not finish its node.
 *
 * @param retryAfterMillis how long a provider asked to be left alone, or 0
 */
public record Failure(Kind kind, String message, long retryAfterMillis) implements AttemptResult {
    /** A loss uses no attempt, but a runner that keeps losing one node will not do better the next time. */
    private static final int MOST_LOSSES = 3;

    private static final Duration PAUSE = Duration.ofMillis(500);

    /** Some six minutes of waits of up to four seconds, and then some three hours of waits of a minute. */
    private static final int QUICK_WAITS = 100;

    private static final int MOST_WAITS = 300;

    /** The wait before the node's next attempt, or null if there is to be none. The counts include this failure. */
    public @Nullable Duration nextAttemptIn(Retry retry, int failures, int losses, int waits) {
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
            case PERMANENT, INTERRUPTED -> null;
        };
    }

    /** Whose fault it was, which decides what comes next. The names are stored. */
    public enum Kind {
        /** The node failed. It uses up an attempt. */
        FAILED,
        /** An agent's reply was refused. It uses up an attempt, and the next one tells the model why. */
        REJECTED,
        /** Another attempt would fail in the same way. */
        PERMANENT,
        /** The runner lost the script. It uses no attempt. */
        LOST,
        /** It has to wait: for its user's queue, memory, disk space, the launcher or a package index. It uses no attempt. */
        BUSY,
        /** It was cancelled, or the runner closed. It uses no attempt. */
        INTERRUPTED;

        public boolean usesAnAttempt() {
            return this == FAILED || this == REJECTED || this == PERMANENT;
        }
    }
}
