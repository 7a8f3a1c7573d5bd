package dev.slotrun.temporal.internal.store;

import dev.slotrun.relay.RelayException;
import org.jspecify.annotations.Nullable;

/** The store did not answer, or refused. That is no run's fault, and a later try may succeed. */
public final class StoreException extends RelayException {
    private static final long serialVersionUID = 1L;

    public StoreException(String url, String problem, @Nullable Throwable cause) {
        super(Reason.UNAVAILABLE, "the store %s cannot be used: %s".formatted(url, problem), cause);
    }
}
