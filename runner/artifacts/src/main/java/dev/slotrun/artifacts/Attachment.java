package dev.slotrun.artifacts;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The artifacts of one command. */
public final class Attachment {
    private final List<ArtifactRef> loaded;
    private volatile @Nullable ArtifactRef collected;

    Attachment(List<ArtifactRef> loaded) {
        this.loaded = List.copyOf(loaded);
    }

    /** The versions that the command gets, however often it runs. */
    public List<ArtifactRef> loaded() {
        return loaded;
    }

    /** The version that the command's latest successful run stored. A refusal is the outcome's output error. */
    public Optional<ArtifactRef> collected() {
        return Optional.ofNullable(collected);
    }

    void setCollected(ArtifactRef ref) {
        collected = ref;
    }
}
