package dev.slotrun.artifacts;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Optional;

/** Spares a repeated load the parsing. An entry counts only for the very bytes that it was made from. */
final class RecentArtifacts {
    private static final long MAX_STORED_BYTES = 8 << 20;

    private final LinkedHashMap<Key, Artifact> artifacts = new LinkedHashMap<>(16, 0.75f, true);
    private long storedBytes;

    private record Key(String user, ArtifactRef ref) {}

    synchronized Optional<Artifact> find(String user, ArtifactRef ref, byte[] stored) {
        return Optional.ofNullable(artifacts.get(new Key(user, ref)))
                .filter(artifact -> Arrays.equals(artifact.version.bytes, stored));
    }

    synchronized void remember(String user, Artifact artifact) {
        if (!artifact.selfContained || artifact.version.bytes.length > MAX_STORED_BYTES) {
            return;
        }
        Artifact replaced = artifacts.put(new Key(user, artifact.ref()), artifact);
        storedBytes += artifact.version.bytes.length - (replaced == null ? 0 : replaced.version.bytes.length);
        while (storedBytes > MAX_STORED_BYTES) {
            storedBytes -= artifacts.pollFirstEntry().getValue().version.bytes.length;
        }
    }
}
