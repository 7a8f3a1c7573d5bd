package dev.slotrun.relay.engine;

import java.time.Duration;

/** How often a step may fail, and how long to wait after the first failure. */
public record Retry(int maxAttempts, long backoffMillis) {
    public static final Retry NEVER = new Retry(1, 1000);

    private static final long DOUBLING_ENDS_AT_MILLIS = 300_000;

    /** The wait doubles with each failure, up to five minutes or the first wait, whichever is longer. */
    public Duration waitAfter(int failures) {
        double doubled = backoffMillis * Math.pow(2, Math.min(failures - 1, 60));
        return Duration.ofMillis((long) Math.min(doubled, (double) Math.max(backoffMillis, DOUBLING_ENDS_AT_MILLIS)));
    }
}
