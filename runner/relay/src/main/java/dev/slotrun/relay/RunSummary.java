package dev.slotrun.relay;

import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HexFormat;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * A run as it was when it was read.
 *
 * @param id letters, digits, {@code _} and {@code -}
 * @param folder where its files are, for people to read: below the docs folder, or in a store
 * @param error set only if it failed, and free of secrets
 * @param key its idempotency key; null where an earlier release did not keep that
 * @param problem what holds an unfinished run up, if its driver knows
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
        @Nullable String error,
        @Nullable String key,
        @Nullable String callbackUrl,
        @Nullable String problem) {

    private static final DateTimeFormatter ID_TIME =
            DateTimeFormatter.ofPattern("yyyyMMdd-HHmmss-").withZone(ZoneOffset.UTC);

    /** For a run of any driver. */
    public static String newId() {
        return ID_TIME.format(Instant.now())
                + HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong(), 10);
    }

    public enum Status {
        STARTING,
        WAITING_FOR_CAPACITY,
        WORKFLOW_RUNNING,
        WAITING_FOR_INPUT,
        COMPLETED,
        FAILED,
        STOPPED;

        public boolean isTerminal() {
            return this == COMPLETED || this == FAILED || this == STOPPED;
        }

        /** Whether nothing more happens until someone acts. */
        public boolean isAtRest() {
            return isTerminal() || this == WAITING_FOR_INPUT;
        }

        /** As the API writes it. */
        public String label() {
            return name().toLowerCase(Locale.ROOT);
        }
    }
}
