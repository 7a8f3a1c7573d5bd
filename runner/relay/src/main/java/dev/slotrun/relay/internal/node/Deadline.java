package dev.slotrun.relay.internal.node;

import dev.slotrun.Cancellation;
import dev.slotrun.relay.Failure;
import dev.slotrun.spi.Pause;
import java.math.BigDecimal;
import java.time.Duration;

/** The time that an agent's attempt has, for its requests, its waits and its tools together. */
final class Deadline {
    static final String RAISE_IT = "raise its timeout_seconds if it needs longer";

    private final long start = System.nanoTime();
    private final Duration limit;
    private final Cancellation cancellation;

    Deadline(Duration limit, Cancellation cancellation) {
        this.limit = limit;
        this.cancellation = cancellation;
    }

    /** The time left, which is positive: otherwise, or once cancelled, the attempt fails here. */
    Duration remaining() {
        if (cancellation.isCancelled()) {
            throw AttemptFailed.interrupted();
        }
        Duration left = limit.minusNanos(System.nanoTime() - start);
        if (!left.isPositive()) {
            throw timedOut(limit);
        }
        return left;
    }

    Duration atMost(Duration wanted) {
        Duration left = remaining();
        return left.compareTo(wanted) < 0 ? left : wanted;
    }

    void sleep(Duration time) {
        if (!Pause.sleep(atMost(time), cancellation)) {
            throw AttemptFailed.interrupted();
        }
    }

    Cancellation cancellation() {
        return cancellation;
    }

    static AttemptFailed timedOut(Duration limit) {
        return timedOut(limit, "", RAISE_IT);
    }

    static AttemptFailed timedOut(Duration limit, String place, String remedy) {
        return new AttemptFailed(
                Failure.Kind.FAILED, "timed out after %s%s; %s".formatted(seconds(limit), place, remedy));
    }

    static String seconds(Duration time) {
        return BigDecimal.valueOf(time.toMillis(), 3).stripTrailingZeros().toPlainString() + " s";
    }
}
