package dev.slotrun.temporal.internal.worker;

import dev.slotrun.Cancellation;
import dev.slotrun.spi.Pause;
import dev.slotrun.temporal.internal.store.StoreException;
import java.io.IOException;
import java.time.Duration;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Lets an attempt that has done its work wait out a store that is away or refuses, and not in silence. */
final class Patience {
    private final Cancellation cancellation;
    private final Consumer<String> complaints;
    private volatile @Nullable String problem;

    Patience(Cancellation cancellation, Consumer<String> complaints) {
        this.cancellation = cancellation;
        this.complaints = complaints;
    }

    Cancellation cancellation() {
        return cancellation;
    }

    /** What it is waiting out now. Heartbeats carry this, so that a service can show it. */
    @Nullable
    String problem() {
        return problem;
    }

    <T> T outlast(ScopedValue.CallableOp<T, IOException> request) throws IOException {
        try {
            while (true) {
                try {
                    return request.call();
                } catch (StoreException unusable) {
                    problem = unusable.getMessage();
                    complaints.accept(String.valueOf(unusable.getMessage()));
                    if (!Pause.sleep(Duration.ofSeconds(1), cancellation)) {
                        throw unusable;
                    }
                }
            }
        } finally {
            problem = null;
        }
    }
}
