package dev.slotrun.artifacts;

import dev.slotrun.artifacts.internal.model.Ids;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.staging.PlainPaths;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a step asks for: artifacts to load, and a folder to store once it has succeeded.
 *
 * @param unpacked the ids of those loads whose one file, a zip or a JSON list of files, is given unpacked
 */
public record ArtifactRequest(
        List<ArtifactRef> loads, @Nullable Collect collect, Set<String> unpacked) {
    public static final ArtifactRequest NONE = new ArtifactRequest(List.of(), null);

    private static final String LOADS_SHAPE =
            "artifacts has the wrong shape; write it as [{\"id\":\"mail\",\"version\":2}]";

    /** The folder at {@code path} becomes the next version of {@code id}. */
    public record Collect(String id, String path) {

        /** Throws {@link ArtifactException} for an id that cannot be chosen, or a path that names nothing. */
        public Collect {
            Ids.requireChosen(id);
            if (path.isEmpty()
                    || path.codePoints().anyMatch(PlainPaths::isUnprintable)
                    || ("/" + path + "/").contains("/../")) {
                throw Refusals.invalid(
                        "the path %s to collect is empty, or holds '..' or a control character; name the folder plainly"
                                .formatted(PlainPaths.quote(path)));
            }
        }
    }

    public ArtifactRequest(List<ArtifactRef> loads, @Nullable Collect collect) {
        this(loads, collect, Set.of());
    }

    /** Throws {@link ArtifactException} if an id is loaded twice, or is unpacked and not loaded. */
    public ArtifactRequest {
        loads = List.copyOf(loads);
        Set<String> ids = new HashSet<>();
        for (ArtifactRef ref : loads) {
            if (!ids.add(ref.id())) {
                throw Refusals.invalid("artifact %s is loaded twice, and a step finds it by its id; keep one"
                        .formatted(PlainPaths.quote(ref.id())));
            }
        }
        unpacked = Set.copyOf(unpacked);
        if (!ids.containsAll(unpacked)) {
            throw Refusals.invalid("an artifact to unpack is not among the loads; add it there");
        }
    }

    /** Reads the fields {@code artifacts} and {@code collect_artifact}, given as maps, lists, strings and numbers. */
    public static ArtifactRequest fromJson(@Nullable Object artifacts, @Nullable Object collectArtifact) {
        List<ArtifactRef> loads = new ArrayList<>();
        Set<String> unpacked = new HashSet<>();
        if (artifacts instanceof List<?> items) {
            for (Object item : items) {
                loads.add(load(item));
                if (isUnpacked(item)) {
                    unpacked.add(loads.getLast().id());
                }
            }
        } else if (artifacts != null) {
            throw Refusals.invalid(LOADS_SHAPE);
        }
        if (collectArtifact == null) {
            return new ArtifactRequest(loads, null, unpacked);
        }
        if (collectArtifact instanceof Map<?, ?> fields
                && fields.get("id") instanceof String id
                && fields.get("path") instanceof String path) {
            return new ArtifactRequest(loads, new Collect(id, path), unpacked);
        }
        throw Refusals.invalid(
                "collect_artifact has the wrong shape; write it as {\"id\":\"report\",\"path\":\"out\"}");
    }

    public boolean isEmpty() {
        return loads.isEmpty() && collect == null;
    }

    private static boolean isUnpacked(@Nullable Object item) {
        return switch (item instanceof Map<?, ?> fields ? fields.get("unpack") : null) {
            case null -> false;
            case Boolean unpack -> unpack;
            default -> throw Refusals.invalid("unpack is neither true nor false; write it as one, with no quotes");
        };
    }

    private static ArtifactRef load(@Nullable Object item) {
        if (item instanceof Map<?, ?> fields && fields.get("id") instanceof String id) {
            Object version = fields.get("version");
            if (version == null) {
                return new ArtifactRef(id, ArtifactRef.NEWEST);
            } else if (version instanceof Number) {
                return ArtifactRef.parse(id, version.toString());
            }
        }
        throw Refusals.invalid(LOADS_SHAPE);
    }
}
