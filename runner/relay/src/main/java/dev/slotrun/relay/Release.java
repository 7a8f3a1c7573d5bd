package dev.slotrun.relay;

import dev.slotrun.relay.spi.PackageLocks;
import dev.slotrun.relay.spi.Relay;
import java.time.Instant;
import java.util.List;
import java.util.Map;

/**
 * What {@code release.json} says of a frozen copy of a Relay.
 *
 * @param version such as {@code v2}
 * @param workspace such as {@code Workflow/parcel-quote}
 * @param hash SHA-256, in hex, over each file in byte order of its path: path, NUL, content, NUL
 * @param files the paths, in that order
 * @param format of its record; 0 if that names none
 * @param locks of its scripts' packages, as {@link PackageLocks#published} takes them
 */
public record Release(
        String version,
        String workspace,
        String hash,
        Instant publishedAt,
        List<String> functions,
        String outputStepId,
        List<String> files,
        int format,
        Map<String, String> locks) {

    /** Whether it is older than locks, and than the rules for a Relay that came with them. */
    public boolean isOld() {
        return format < 2;
    }

    /** The rules that it was published under. */
    public Relay.Rules rules() {
        return isOld() ? Relay.Rules.FIRST : Relay.Rules.CURRENT;
    }
}
