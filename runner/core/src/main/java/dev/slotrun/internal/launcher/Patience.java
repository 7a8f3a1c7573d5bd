package dev.slotrun.internal.launcher;

import java.time.Duration;
import java.util.function.LongSupplier;

/** How long one outage is waited for. It counts from the first failure, so callers in a queue do not each wait anew. */
final class Patience {
    private final long nanos;
    private final LongSupplier clock;
    private boolean isAway;
    private long firstFailure;
    private long lastFailure;

    Patience(Duration length, LongSupplier clock) {
        this.nanos = length.toNanos();
        this.clock = clock;
    }

    /** Notes a failure, and returns whether to try again. After a long silence, it may be another outage. */
    synchronized boolean outlastsFailure() {
        long now = clock.getAsLong();
        if (!isAway || now - lastFailure > 2 * nanos) {
            isAway = true;
            firstFailure = now;
        }
        lastFailure = now;
        return now - firstFailure < nanos;
    }

    synchronized void renew() {
        isAway = false;
    }
}
