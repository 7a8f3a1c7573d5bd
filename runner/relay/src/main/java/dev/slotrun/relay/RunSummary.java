package dev.slotrun.relay;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * A run as it was when it was read.
 *
 * @param id letters, digits, {@code _} and {@code -}
 * @param folder where its files are, for people to read: below the docs folder, or in a store
 * @param error set only if it failed, and free of secrets
 */
public record RunSummary(
        String relayId,
        String id,
        String user,
        String function,
        String version,
        Status status,
        String folder,
        Instant startedAt,
        @Nullable Instant finishedAt,
        @Nullable String error) {

    public enum Status {
        STARTING,
        WAITING_FOR_CAPACITY,
        WORKFLOW_RUNNING,
        COMPLETED,
        FAILED,
        STOPPED;

        public boolean isTerminal() {
            return this == COMPLETED || this == FAILED || this == STOPPED;
        }
    }
}
