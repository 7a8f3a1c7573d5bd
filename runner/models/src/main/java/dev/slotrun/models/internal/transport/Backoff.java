package dev.slotrun.models.internal.transport;

import static dev.slotrun.models.ModelException.Kind.FAILED;
import static dev.slotrun.models.ModelException.Kind.PERMANENT;

import dev.slotrun.models.Caller;
import dev.slotrun.models.ModelException;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;

/** The waits between the tries at one request. */
public final class Backoff {
    private static final double FIRST_WAIT_MILLIS = 500;
    private static final double LONGEST_WAIT_MILLIS = 30_000;

    private final Endpoint endpoint;
    private final Caller caller;
    private final Map<Setback.Kind, Integer> tries = new EnumMap<>(Setback.Kind.class);
    private double millis = FIRST_WAIT_MILLIS;

    public Backoff(Endpoint endpoint, Caller caller) {
        this.endpoint = endpoint;
        this.caller = caller;
    }

    /** Returns when it is time to ask again, or throws {@link ModelException} if it never will be. */
    public void waitAfter(Setback setback) {
        if (tries.merge(setback.kind, 1, Integer::sum) >= setback.kind.tries) {
            throw new ModelException(
                    setback.kind == Setback.Kind.REFUSED ? PERMANENT : FAILED, setback.reason(), setback.retryAfter);
        }
        // With jitter, so that runs that were turned away together do not all come back together.
        long own = (long) (millis * ThreadLocalRandom.current().nextDouble(0.75, 1));
        Duration wait = Duration.ofMillis(Math.max(own, setback.retryAfter.toMillis()));
        millis = Math.min(2 * millis, LONGEST_WAIT_MILLIS);
        if (wait.compareTo(caller.remaining()) >= 0) {
            throw new ModelException(
                    FAILED,
                    "%s; timeout_seconds leaves no time to wait %s more".formatted(setback.reason(), seconds(wait)),
                    setback.retryAfter);
        }
        caller.note("%s; asking again in %s".formatted(endpoint.shown(setback.reason()), seconds(wait)));
        caller.sleep(wait);
    }

    static String seconds(Duration time) {
        return BigDecimal.valueOf(time.toMillis(), 3).stripTrailingZeros().toPlainString() + " s";
    }
}
