package dev.slotrun.temporal.internal.store;

import com.google.common.base.Throwables;
import dev.slotrun.artifacts.Storage;
import dev.slotrun.relay.RelayException;

/** The store did not answer, or refused. That is no run's fault, and a later try may succeed. */
public final class StoreException extends RelayException {
    private static final long serialVersionUID = 1L;

    StoreException(String url, String problem) {
        this(new Storage.Unavailable(url, problem, null));
    }

    StoreException(Storage.Unavailable refusal) {
        super(Reason.UNAVAILABLE, String.valueOf(refusal.getMessage()), refusal);
    }

    /** Whether the store answered that this process may not do that, which waiting does not mend. */
    public boolean isRefusal() {
        return Throwables.getCausalChain(this).stream().anyMatch(S3Storage::isRefusal);
    }
}
