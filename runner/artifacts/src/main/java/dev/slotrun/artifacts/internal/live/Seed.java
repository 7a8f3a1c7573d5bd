package dev.slotrun.artifacts.internal.live;

import dev.slotrun.artifacts.ArtifactFile;
import dev.slotrun.artifacts.internal.catalog.Resolved;
import dev.slotrun.base.JsonText;
import dev.slotrun.staging.PlainPaths;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SortedMap;
import java.util.TreeMap;

/**
 * What one environment is loaded with.
 *
 * @param files by their paths within the environment
 */
public record Seed(String name, boolean isOneFile, SortedMap<String, ArtifactFile> files) {
    private static final long LEAST_SECONDS = 900;
    private static final long MOST_SECONDS = 3600;
    private static final double SECONDS_A_BYTE = 1200 / 1e9;

    static Seed of(Resolved.Member member) {
        SortedMap<String, ArtifactFile> files = new TreeMap<>(PlainPaths.ORDER);
        member.files()
                .forEach(file -> files.put(file.path().substring(member.prefix().length()), file));
        return new Seed(member.name(), member.isOneFile(), files);
    }

    public static Seed lone(String name, ArtifactFile file) {
        return new Seed(name, true, new TreeMap<>(Map.of(file.path(), file)));
    }

    public long size() {
        return files.values().stream().mapToLong(ArtifactFile::size).sum();
    }

    /** For its reset, and again for its add. */
    public Duration timeout() {
        return Duration.ofSeconds(Math.min(MOST_SECONDS, LEAST_SECONDS + (long) (size() * SECONDS_A_BYTE)));
    }

    /** The parameters of {@code data/add}. */
    Map<String, Object> parameters(Map<String, String> urisByPath) {
        List<Object> parts = new ArrayList<>();
        files.forEach((path, file) -> {
            Map<String, Object> part = JsonText.object(
                    "kind",
                    "file",
                    "file",
                    JsonText.object(
                            "uri", Objects.requireNonNull(urisByPath.get(path)),
                            "mimeType", file.contentType(),
                            "name", PlainPaths.name(path)));
            if (!isOneFile) {
                part.put("metadata", Map.of("urn:agentenv:data-objects/v1", Map.of("path", path)));
            }
            parts.add(part);
        });
        return Map.of("parts", parts);
    }
}
