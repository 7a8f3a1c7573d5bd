package dev.slotrun.artifacts.internal.store;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.Artifacts.Reclaimed;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.base.Durable;
import dev.slotrun.base.Lease;
import dev.slotrun.base.Leases;
import dev.slotrun.base.Mutex;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.PlainPaths;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.commons.io.function.IOSupplier;

/** On one machine, puts and prunes take turns under a lock, so a put links only the blobs that are missing. */
@TrustedPaths(OWN)
public final class LocalHoldings extends Holdings {
    private final FolderStorage folder;
    private final Leases inUse;

    public LocalHoldings(FolderStorage folder, Leases inUse, String user) {
        super(folder, user, user, folder.path(user), folder.path(user + "/work"));
        this.folder = folder;
        this.inUse = inUse;
    }

    @Override
    public Closeable hold(ArtifactRef version) throws IOException {
        return inUse.share(nameOf(version));
    }

    @Override
    boolean mayBeRead(ArtifactRef version, Instant deletedAt) throws IOException {
        return inUse.isHeld(nameOf(version));
    }

    @Override
    void deleteForGood(String key) throws IOException {
        try (Lease _ = lock()) {
            folder.deleteForGood(key);
        }
    }

    private String nameOf(ArtifactRef version) {
        return "artifact:" + user + ":" + version;
    }

    @Override
    public boolean putIfAbsent(String key, byte[] document, Map<String, Path> files) throws IOException {
        try (WorkFolder work = WorkFolder.create(workFolder)) {
            // The slow part, comparing and syncing, comes before the lock.
            Map<String, Path> ready = new HashMap<>();
            for (var file : files.entrySet()) {
                String blob = blob(file.getKey());
                if (!holdsSame(folder.path(blob), file.getValue())) {
                    ready.put(blob, linkOrCopy(file.getValue(), work.newPath()));
                }
            }
            Path draft = Files.write(work.newPath(), document);
            FolderStorage.sync(
                    Stream.concat(ready.values().stream(), Stream.of(draft)).toList());
            try (Lease _ = lock()) {
                for (var file : files.entrySet()) {
                    String blob = blob(file.getKey());
                    if (!ready.containsKey(blob) && !Files.exists(folder.path(blob))) { // pruned since it was compared
                        Path again = linkOrCopy(file.getValue(), work.newPath());
                        Durable.sync(again);
                        ready.put(blob, again);
                    }
                }
                return folder.commit(ready, document(key), draft, false);
            }
        }
    }

    @Override
    public Reclaimed prune(IOSupplier<Set<String>> needed) throws IOException {
        if (Files.notExists(localFolder)) {
            return new Reclaimed(0, 0);
        }
        try (Lease _ = lock()) {
            // A backup copies the documents under this lock, and their content afterwards.
            if (inUse.isHeld(Leases.WHOLE_STATE)) {
                return new Reclaimed(0, 0);
            }
            List<String> folders =
                    storage.list(blobs).stream().map(name -> blobs + "/" + name).toList();
            return deleteUnused(folders, needed.get(), Instant.MAX);
        }
    }

    @Override
    String blob(String sha256) {
        if (!Blob.isDigest(sha256)) {
            throw new IllegalArgumentException(PlainPaths.quote(sha256) + " is not a SHA-256 in lower-case hex");
        }
        return blobs + "/" + sha256.substring(0, 2) + "/" + sha256;
    }

    private Lease lock() throws IOException {
        return Mutex.lock(localFolder.resolve("lock"));
    }

    private static boolean holdsSame(Path stored, Path file) throws IOException {
        return Files.isRegularFile(stored) && Files.mismatch(stored, file) < 0;
    }

    private static Path linkOrCopy(Path file, Path to) throws IOException {
        try {
            return Files.createLink(to, file);
        } catch (FileSystemException _) { // it lies on another file system
            return Files.copy(file, to);
        }
    }
}
