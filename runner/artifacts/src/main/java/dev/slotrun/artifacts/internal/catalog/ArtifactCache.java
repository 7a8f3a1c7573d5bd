package dev.slotrun.artifacts.internal.catalog;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.internal.model.Ids;
import dev.slotrun.artifacts.internal.model.Version;
import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Optional;

/** Spares a repeated load the parsing. An entry counts only for the very bytes that it was made from. */
public final class ArtifactCache {
    private static final long MAX_STORED_BYTES = 8 << 20;
    private static final long SHARED_FROM_BYTES = 1 << 20;

    public final RecentSizes sizes = new RecentSizes();

    private final ArtifactsInUse inUse = new ArtifactsInUse();
    private final LinkedHashMap<Key, Resolved> artifacts = new LinkedHashMap<>(16, 0.75f, true);
    private long storedBytes;

    private record Key(String user, ArtifactRef ref) {}

    public Resolved get(String user, Catalog catalog, ArtifactRef ref) throws IOException {
        Optional<ArtifactRef> pinned = ref.isPinned() ? Optional.of(ref) : catalog.newest(ref.id());
        if (pinned.isEmpty() || Ids.isDerived(ref.id())) {
            return new Resolver(catalog, catalog.find(ref)).resolve();
        }
        return catalog.size(pinned.get()) < SHARED_FROM_BYTES
                ? read(user, catalog, pinned.get())
                : inUse.get(user, pinned.get(), () -> read(user, catalog, pinned.get()));
    }

    private Resolved read(String user, Catalog catalog, ArtifactRef pinned) throws IOException {
        Optional<byte[]> stored = catalog.bytes(pinned);
        if (stored.isEmpty()) {
            return new Resolver(catalog, catalog.find(pinned)).resolve();
        }
        Optional<Resolved> known = find(user, pinned, stored.get());
        if (known.isPresent()) {
            return known.get();
        }
        Version version = Version.read(pinned, stored.get());
        Resolved artifact = new Resolver(catalog, new Catalog.Found(version.document(), version)).resolve();
        remember(user, artifact);
        return artifact;
    }

    private synchronized Optional<Resolved> find(String user, ArtifactRef ref, byte[] stored) {
        return Optional.ofNullable(artifacts.get(new Key(user, ref)))
                .filter(artifact -> Arrays.equals(artifact.version.bytes, stored));
    }

    private synchronized void remember(String user, Resolved artifact) {
        if (!artifact.selfContained || artifact.version.bytes.length > MAX_STORED_BYTES) {
            return;
        }
        Resolved replaced = artifacts.put(new Key(user, artifact.ref()), artifact);
        storedBytes += artifact.version.bytes.length - (replaced == null ? 0 : replaced.version.bytes.length);
        while (storedBytes > MAX_STORED_BYTES) {
            storedBytes -= artifacts.pollFirstEntry().getValue().version.bytes.length;
        }
    }
}
