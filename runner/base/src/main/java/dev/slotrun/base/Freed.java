package dev.slotrun.base;

import java.time.Instant;

/**
 * Something that was removed, or would be.
 *
 * @param kind such as {@code release}
 */
public record Freed(String kind, String name, long bytes) {
    /**
     * What may be removed.
     *
     * @param usedBefore whatever was made or used since then stays
     */
    public record Terms(boolean dryRun, Instant usedBefore) {}
}
