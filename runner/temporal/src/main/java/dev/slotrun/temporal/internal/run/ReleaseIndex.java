package dev.slotrun.temporal.internal.run;

import static dev.slotrun.relay.RelayException.Reason.STORAGE;

import dev.slotrun.base.IoErrors;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Release;
import dev.slotrun.relay.spi.PackageLocks;
import dev.slotrun.relay.spi.Relay;
import dev.slotrun.relay.spi.ReleaseShelf;
import dev.slotrun.relay.spi.Releases;
import dev.slotrun.temporal.internal.store.Blobs;
import dev.slotrun.temporal.internal.store.Documents;
import dev.slotrun.temporal.internal.store.ObjectStore;
import dev.slotrun.temporal.internal.store.Tree;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Releases in the store, numbered there. A Relay's newest is active. */
public final class ReleaseIndex {
    private static final String BLOBS = "release-blobs";

    /** Publishing has applied its own limits, which a release of format 1 may exceed. */
    private static final UntrustedTree.Limits ANY_SIZE = UntrustedTree.Limits.of(Integer.MAX_VALUE, Long.MAX_VALUE);

    private final ObjectStore store;
    private final Documents documents;
    private final Blobs blobs;
    private final ReleaseShelf shelf;

    /** A release in the store, with what a service that lacks the Relay's folder shows of it. */
    public record Stored(
            String relayId,
            int number,
            String label,
            String sampleInput,
            String workspace,
            String hash,
            long publishedAt,
            List<String> functions,
            String outputStepId,
            Tree tree,
            int releaseFormat,
            @Nullable Map<String, String> locks,
            boolean startsItself) {
        public Release release() {
            List<String> files = tree.files().stream().map(Tree.File::path).toList();
            return new Release(
                    "v" + number,
                    workspace,
                    hash,
                    Instant.ofEpochMilli(publishedAt),
                    functions,
                    outputStepId,
                    files,
                    releaseFormat,
                    Objects.requireNonNullElse(locks, Map.of()));
        }

        /** Releases with equal ones can share a copy. */
        String copyName() {
            return Documents.nameOf(hash, String.join("\0", tree.executables()), Integer.toString(releaseFormat));
        }
    }

    /** For one script of a release that is older than locks. */
    record LateLock(String lock) {}

    public ReleaseIndex(ObjectStore store, Documents documents, Blobs blobs, Path copies) {
        this.store = store;
        this.documents = documents;
        this.blobs = blobs;
        this.shelf = new ReleaseShelf(copies);
    }

    /** Oldest first. */
    public List<Stored> all(String relayId) {
        String folder = folderOf(relayId);
        return store.list(folder).stream()
                .flatMap(name -> documents.read(folder + "/" + name, Stored.class).stream())
                .toList();
    }

    public Optional<Stored> active(String relayId) {
        return newestIn(folderOf(relayId));
    }

    public List<Stored> activeOfEveryRelay() {
        return store.list("releases").stream()
                .flatMap(name -> newestIn("releases/" + name).stream())
                .toList();
    }

    public Optional<Stored> find(String relayId, String version) {
        return version.matches("v[1-9][0-9]{0,7}")
                ? documents.read(key(relayId, Integer.parseInt(version.substring(1))), Stored.class)
                : Optional.empty();
    }

    /** Makes a local release the active one. Its content is written in any case, which mends what was damaged. */
    public Release.Publication publish(Releases.Opened local) {
        Relay relay = local.relay();
        Release release = local.release();
        String relayId = relay.manifest().id();
        Tree tree;
        try {
            tree = Tree.save(relay.folder(), ANY_SIZE, blobs, BLOBS).only(release.files());
        } catch (IOException error) {
            throw unwritable(error);
        }
        while (true) {
            Optional<Stored> active = active(relayId);
            if (active.isPresent()
                    && active.get().hash().equals(release.hash())
                    && active.get().tree().executables().equals(tree.executables())
                    && (active.get().releaseFormat() >= release.format()
                            || relay.behavesAs(open(active.get()).relay()))) {
                return new Release.Publication(active.get().release(), false);
            }
            var next = new Stored(
                    relayId,
                    active.map(Stored::number).orElse(0) + 1,
                    relay.manifest().label(),
                    relay.sampleInput().toString(),
                    release.workspace(),
                    release.hash(),
                    System.currentTimeMillis(),
                    release.functions(),
                    release.outputStepId(),
                    tree,
                    release.format(),
                    release.locks(),
                    !relay.manifest().schedules().isEmpty()
                            || !relay.manifest().webhooks().isEmpty());
            if (documents
                    .settle(key(relayId, next.number()), next, Stored.class)
                    .equals(next)) {
                return new Release.Publication(next.release(), true);
            }
        }
    }

    /** From now on no run of it is accepted. The mark stays after the removal, for services that remember the release. */
    public void markForRemoval(Stored release, boolean isMarked) {
        String mark = markOf(release.relayId(), "v" + release.number());
        if (isMarked) {
            store.write(mark, new byte[0]);
        } else {
            store.delete(mark);
        }
    }

    public boolean isMarkedForRemoval(String relayId, String version) {
        return store.status(markOf(relayId, version)).isPresent();
    }

    public void remove(Stored release) {
        documents.delete(key(release.relayId(), release.number()));
    }

    /** Removes the files that none of these has. A publication writes all of its own anew, and those are spared. */
    public void removeFilesBut(List<Stored> kept, Instant writtenBefore) {
        Set<String> needed = kept.stream()
                .flatMap(release -> release.tree().files().stream())
                .map(file -> file.content().sha256())
                .collect(Collectors.toSet());
        for (String digest : store.list(BLOBS)) {
            String key = BLOBS + "/" + digest;
            if (!needed.contains(digest)
                    && store.status(key)
                            .filter(status -> status.written().isBefore(writtenBefore))
                            .isPresent()) {
                store.delete(key);
            }
        }
    }

    /** Those that releases older than locks have been given since. */
    public List<String> lateLocks() {
        return store.list("release-locks").stream()
                .flatMap(name -> documents.read("release-locks/" + name, LateLock.class).stream())
                .map(LateLock::lock)
                .toList();
    }

    private static String markOf(String relayId, String version) {
        return "releases-removed/" + Documents.nameOf(relayId, version);
    }

    /** Fetches a release unless this machine has an intact copy. INVALID if it was altered in the store. */
    public Releases.Opened open(Stored stored) {
        Release release = stored.release();
        try {
            return shelf.fetch(
                    stored.copyName(),
                    release,
                    lateLocks(stored),
                    draft -> stored.tree().restore(draft, blobs, BLOBS));
        } catch (Blobs.Damaged error) {
            throw ReleaseShelf.altered(release.version());
        } catch (IOException error) {
            throw unwritable(error);
        }
    }

    private PackageLocks lateLocks(Stored stored) {
        return (scriptId, first) -> {
            String key = "release-locks/" + Documents.nameOf(stored.relayId(), "v" + stored.number(), scriptId);
            return documents
                    .read(key, LateLock.class)
                    .orElseGet(() -> documents.settle(key, new LateLock(first.get()), LateLock.class))
                    .lock();
        };
    }

    private static RelayException unwritable(IOException error) {
        return new RelayException(
                STORAGE,
                "cannot copy a release (%s); check this machine's disk".formatted(IoErrors.describe(error)),
                error);
    }

    private Optional<Stored> newestIn(String folder) {
        List<String> names = store.list(folder);
        return names.isEmpty() ? Optional.empty() : documents.read(folder + "/" + names.getLast(), Stored.class);
    }

    private static String folderOf(String relayId) {
        return "releases/" + Documents.nameOf(relayId);
    }

    private static String key(String relayId, int number) {
        return folderOf(relayId) + "/v%08d.json".formatted(number);
    }
}
