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

/** What a step asks for: artifacts to load, and a folder to store once it has succeeded. */
public record ArtifactRequest(
        List<ArtifactRef> loads, @Nullable Collect collect) {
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

    /** Throws {@link ArtifactException} if an id is loaded twice. */
    public ArtifactRequest {
        loads = List.copyOf(loads);
        Set<String> ids = new HashSet<>();
        for (ArtifactRef ref : loads) {
            if (!ids.add(ref.id())) {
                throw Refusals.invalid("artifact %s is loaded twice, and a step finds it by its id; keep one"
                        .formatted(PlainPaths.quote(ref.id())));
            }
        }
    }

    /** Reads the fields {@code artifacts} and {@code collect_artifact}, given as maps, lists, strings and numbers. */
    public static ArtifactRequest fromJson(@Nullable Object artifacts, @Nullable Object collectArtifact) {
        List<ArtifactRef> loads = new ArrayList<>();
        if (artifacts instanceof List<?> items) {
            items.forEach(item -> loads.add(load(item)));
        } else if (artifacts != null) {
            throw Refusals.invalid(LOADS_SHAPE);
        }
        if (collectArtifact == null) {
            return new ArtifactRequest(loads, null);
        }
        if (collectArtifact instanceof Map<?, ?> fields
                && fields.get("id") instanceof String id
                && fields.get("path") instanceof String path) {
            return new ArtifactRequest(loads, new Collect(id, path));
        }
        throw Refusals.invalid(
                "collect_artifact has the wrong shape; write it as {\"id\":\"report\",\"path\":\"out\"}");
    }

    public boolean isEmpty() {
        return loads.isEmpty() && collect == null;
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
