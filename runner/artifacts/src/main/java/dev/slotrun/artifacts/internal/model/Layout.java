package dev.slotrun.artifacts.internal.model;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.staging.PlainPaths;
import java.util.List;
import java.util.SortedMap;
import org.jspecify.annotations.Nullable;

/** What an artifact holds, apart from ids and versions. Two artifacts are the same thing if their layouts are equal. */
public sealed interface Layout {

    /** Without those that are in the store already. */
    default long fileCount() {
        return switch (this) {
            case File _ -> 1;
            case Environment environment -> environment.files().size();
            case Universe universe ->
                universe.metadata().size()
                        + universe.environments().stream()
                                .mapToLong(Layout::fileCount)
                                .sum();
            case FileSet set -> set.files().size();
            case Wrapper _ -> 0;
        };
    }

    record File(String filename, String description, Blob blob) implements Layout {}

    /** The description is that of a lone file, and null for a collection. */
    record Environment(
            String name,
            SortedMap<String, Blob> files,
            @Nullable String description) implements Layout {

        /** Chooses the shape: only one file whose path is its filename has a description. */
        public static Environment of(String name, SortedMap<String, Blob> files, @Nullable String description) {
            boolean lone =
                    files.size() == 1 && PlainPaths.parent(files.firstKey()).isEmpty();
            return new Environment(name, files, !lone ? null : description == null ? files.firstKey() : description);
        }
    }

    /**
     * A set of environments.
     *
     * @param environments sorted by name
     * @param stored further environments, which are in the store already
     */
    record Universe(List<Environment> environments, List<ArtifactRef> stored, SortedMap<String, File> metadata)
            implements Layout {
        /** The folder that holds {@code <key>/<file>} for each key of the metadata. */
        public static final String METADATA = "metadata";
    }

    record FileSet(SortedMap<String, Blob> files) implements Layout {}

    /** An environment whose one file is in the store already. Once stored, it reads as an {@link Environment}. */
    record Wrapper(String name, ArtifactRef file) implements Layout {}
}
