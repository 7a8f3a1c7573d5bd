package dev.slotrun.relay.spi;

import dev.slotrun.Json;
import org.jspecify.annotations.Nullable;

/**
 * An enabled cron entry of a manifest.
 *
 * @param runAs null for the service's default user
 */
public record Schedule(String id, String name, @Nullable String runAs, Cron cron, Json input) {
    /** What its runs have for a function. */
    public String function() {
        return "schedule:" + id;
    }
}
