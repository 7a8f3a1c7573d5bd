package dev.slotrun.relay.spi;

import dev.slotrun.relay.Failure;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** How often a node may fail, and how long to wait after the first failure. */
public record Retry(int maxAttempts, long backoffMillis) {
    public static final Retry NEVER = new Retry(1, 1000);

    private static final long DOUBLING_ENDS_AT_MILLIS = 300_000;

    /** A loss uses no attempt, but a runner that keeps losing one node will not do better the next time. */
    private static final int MOST_LOSSES = 3;

    private static final Duration PAUSE = Duration.ofMillis(500);

    /** Some six minutes of waits of up to four seconds, and then some three hours of waits of a minute. */
    private static final int QUICK_WAITS = 100;

    private static final int MOST_WAITS = 300;

    /** The wait before the node's next attempt, or null if there is to be none. The counts include this failure. */
    public @Nullable Duration nextAttemptIn(Failure failure, int failures, int losses, int waits) {
        return switch (failure.kind()) {
            case FAILED, REJECTED ->
                failures >= maxAttempts
                        ? null
                        : Duration.ofMillis(Math.max(waitAfter(failures).toMillis(), failure.retryAfterMillis()));
            case LOST -> losses < MOST_LOSSES ? PAUSE : null;
            case BUSY ->
                waits >= MOST_WAITS
                        ? null
                        : waits > QUICK_WAITS ? Duration.ofMinutes(1) : PAUSE.multipliedBy(Math.clamp(waits, 1, 8));
            case PERMANENT, INTERRUPTED -> null;
        };
    }

    /** The wait doubles with each failure, up to five minutes or the first wait, whichever is longer. */
    public Duration waitAfter(int failures) {
        double doubled = backoffMillis * Math.pow(2, Math.min(failures - 1, 60));
        return Duration.ofMillis((long) Math.min(doubled, (double) Math.max(backoffMillis, DOUBLING_ENDS_AT_MILLIS)));
    }
}
