package dev.slotrun.tenants;

import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What is known of a key, which is never the key itself.
 *
 * @param relays the only ones that it reaches; empty for all
 * @param onlyE2b whether it works on the E2B port alone
 */
public record Key(
        String id,
        String user,
        List<String> relays,
        boolean onlyE2b,
        Instant createdAt,
        @Nullable Instant expiresAt,
        @Nullable Instant revokedAt) {
    public boolean works() {
        return revokedAt == null && (expiresAt == null || expiresAt.isAfter(Instant.now()));
    }

    public boolean reaches(String relayId) {
        return relays.isEmpty() || relays.contains(relayId);
    }
}
