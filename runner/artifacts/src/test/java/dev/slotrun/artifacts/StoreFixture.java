package dev.slotrun.artifacts;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** An empty store of the user {@code ann}. */
abstract class StoreFixture {
    @TempDir
    Path temp;

    Path state;
    Artifacts artifacts;

    @BeforeEach
    void openStore() {
        state = temp.resolve("state");
        artifacts = within(ArtifactLimits.DEFAULT);
    }

    Artifacts within(ArtifactLimits limits) {
        return ArtifactStore.inStateFolder(state, limits).of("ann");
    }

    Artifacts.Put put(String id, String... pathsAndContents) throws IOException {
        return artifacts.putFolder(Trees.folder(temp, pathsAndContents), id, Progress.NONE);
    }

    Artifact get(String ref) {
        return artifacts.get(ArtifactRef.parse(ref));
    }

    Path place(String id, int version) {
        return state.resolve("artifacts/parts/ann/documents/%s/%d.json".formatted(id, version));
    }

    void plant(String id, int version, String document) throws IOException {
        Files.createDirectories(place(id, version).getParent());
        Files.writeString(place(id, version), document);
    }

    /** Every file of the store. */
    Map<String, String> stored() throws IOException {
        Map<String, String> files = Trees.read(state);
        files.remove("artifacts/parts/ann/lock");
        files.remove("in-use.lock");
        return files;
    }
}
