package dev.slotrun.relay.internal.plan;

import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import java.util.Optional;

/** For callers that have not moved to {@code SchemaCheck} yet. */
public interface ValueSchema {
    Optional<String> violations(Json value, Cancellation stop, Runnable onStart);

    default Optional<String> violations(Json value) {
        return violations(value, new Cancellation(), () -> {});
    }
}
