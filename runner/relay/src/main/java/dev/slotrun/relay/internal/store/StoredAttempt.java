package dev.slotrun.relay.internal.store;

import dev.slotrun.relay.internal.node.Failure;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * An attempt as the store knew it when it was read.
 *
 * @param finishedAt null while it runs
 * @param failure null while it runs, and if it finished its node
 * @param prompt for an agent, the JSON object {@code {"system", "messages"}}, masked
 */
public record StoredAttempt(
        String nodeId,
        int number,
        Instant startedAt,
        @Nullable Instant finishedAt,
        @Nullable Failure failure,
        @Nullable String prompt) {}
