package dev.slotrun.temporal.internal.run;

import dev.slotrun.temporal.internal.store.Content;

/**
 * What a trigger settled. Stored.
 *
 * @param digest the trigger's
 * @param startedAt in milliseconds since 1970, as every stored time
 */
public record RunRecord(
        String id,
        String relayId,
        String user,
        String function,
        String version,
        String digest,
        Content input,
        long startedAt) {}
