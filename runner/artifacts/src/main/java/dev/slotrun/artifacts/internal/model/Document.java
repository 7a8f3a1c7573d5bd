package dev.slotrun.artifacts.internal.model;

import dev.slotrun.artifacts.ArtifactRef;
import java.util.List;
import java.util.SortedMap;

/** One version of one id, in one of the shapes that agentenv gives its artifacts. */
public sealed interface Document {
    String FILE = "file";
    String ENVIRONMENT = "environment";
    String UNIVERSE = "environment_universe";
    String FILE_SET = "file_artifact_universe";

    ArtifactRef ref();

    default String type() {
        return switch (this) {
            case File _ -> FILE;
            case OneFile _, Collection _ -> ENVIRONMENT;
            case Universe _ -> UNIVERSE;
            case FileSet _ -> FILE_SET;
        };
    }

    record File(ArtifactRef ref, String description, String filename, String contentType, Blob blob)
            implements Document {}

    /** An environment with one file at its filename. In a legacy document that file is not pinned. */
    record OneFile(ArtifactRef ref, String name, ArtifactRef file) implements Document {}

    /** An environment with files by path. */
    record Collection(ArtifactRef ref, String name, SortedMap<String, ArtifactRef> files) implements Document {}

    /** Its metadata is a file for each key. In a legacy document no ref is pinned. */
    record Universe(ArtifactRef ref, List<ArtifactRef> environments, SortedMap<String, ArtifactRef> metadata)
            implements Document {}

    /** Files by path that seed no environment. */
    record FileSet(ArtifactRef ref, SortedMap<String, ArtifactRef> files) implements Document {}
}
