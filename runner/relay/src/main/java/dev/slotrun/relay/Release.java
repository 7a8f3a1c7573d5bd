package dev.slotrun.relay;

import dev.slotrun.base.JsonText;
import dev.slotrun.relay.spi.Relay;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What {@code release.json} says of a frozen copy of a Relay.
 *
 * @param version such as {@code v2}
 * @param workspace such as {@code Workflow/parcel-quote}
 * @param hash SHA-256, in hex, over each file in byte order of its path: path, NUL, content, NUL
 * @param files the paths, in that order
 * @param format of its record; 0 if that names none
 * @param locks of its scripts' packages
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

    /** What it was published under, and keeps. */
    public Relay.Rules rules() {
        return isOld() ? Relay.Rules.FIRST : format == 2 ? Relay.Rules.SECOND : Relay.Rules.CURRENT;
    }

    /** The fields of {@code release.json}, which the API shows too. */
    public Map<String, Object> fields() {
        return JsonText.object(
                "version", version,
                "source_workspace", workspace,
                "hash", hash,
                "published_at", publishedAt,
                "functions", functions,
                "output_step_id", outputStepId,
                "file_count", files.size(),
                "files", files);
    }

    /** {@code created} is false if the active release already had this content. */
    public record Publication(Release release, boolean created) {}

    /** Oldest first. The active version is null if nothing is published. */
    public record History(@Nullable String activeVersion, List<Release> releases) {}
}
