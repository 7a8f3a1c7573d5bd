package dev.slotrun.artifacts.internal.store;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.Artifacts.Reclaimed;
import dev.slotrun.artifacts.Storage;
import dev.slotrun.artifacts.internal.model.Ids;
import dev.slotrun.artifacts.internal.model.Version;
import dev.slotrun.staging.PlainPaths;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.commons.io.function.IOSupplier;

/** One user's part of a storage: blobs by SHA-256, and documents that are written once. */
public abstract sealed class Holdings permits LocalHoldings, SharedHoldings {
    public final String user;

    /** What of it lies on this machine's disk. It need not exist yet. */
    public final Path localFolder;

    /** A private folder within that, for files on their way in or out. */
    public final Path workFolder;

    final Storage storage;
    final String blobs;
    private final String folder;
    private final String documents;
    private final String deleted;

    Holdings(Storage storage, String user, String folder, Path localFolder, Path workFolder) {
        this.user = user;
        this.storage = storage;
        this.blobs = folder + "/blobs";
        this.folder = folder;
        this.documents = folder + "/documents";
        this.deleted = folder + "/deleted";
        this.localFolder = localFolder;
        this.workFolder = workFolder;
    }

    /**
     * Stores the blobs, replacing any that is damaged, and then the document, unless its key is taken. Whoever can read
     * the document can read the blobs, also after a power cut.
     *
     * @param files local files by digest, which the caller may delete afterwards but never changes
     * @return false if the key was taken
     */
    public abstract boolean putIfAbsent(String key, byte[] document, Map<String, Path> files) throws IOException;

    /** Deletes the blobs that are not in use, and spares those of a put that is under way. */
    public abstract Reclaimed prune(IOSupplier<Set<String>> inUse) throws IOException;

    /** Until it is closed, a version's content outlasts its deletion. */
    public abstract Closeable hold(ArtifactRef version) throws IOException;

    abstract boolean mayBeRead(ArtifactRef version, Instant deletedAt) throws IOException;

    abstract void deleteForGood(String key) throws IOException;

    /** Takes a version's document out of sight. It is set aside, so that a load that has begun keeps its content. */
    public void delete(ArtifactRef version, String key, byte[] document) throws IOException {
        storage.write(deleted + "/" + version.version() + "." + Ids.key(version.id()), document);
        deleteForGood(document(key));
    }

    public void deleteNote(String key) throws IOException {
        storage.delete(document(key));
    }

    public void deleteAll() throws IOException {
        storage.deleteBelow(folder);
    }

    public boolean hasDeleted() throws IOException {
        return !storage.list(deleted).isEmpty();
    }

    /** Drops the deleted versions that nobody reads, and returns the rest. One may name any that was deleted after it. */
    public List<Version> deletedAndInUse() throws IOException {
        SortedMap<String, Instant> times = new TreeMap<>();
        for (String name : storage.list(deleted)) {
            storage.status(deleted + "/" + name).ifPresent(status -> times.put(name, status.written()));
        }
        Map<String, ArtifactRef> refs = new HashMap<>();
        Instant firstInUse = Instant.MAX;
        for (var entry : times.entrySet()) {
            String[] parts = entry.getKey().split("\\.", 2);
            var ref = new ArtifactRef(Ids.fromKey(parts[1]), Integer.parseInt(parts[0]));
            refs.put(entry.getKey(), ref);
            if (entry.getValue().isBefore(firstInUse) && mayBeRead(ref, entry.getValue())) {
                firstInUse = entry.getValue();
            }
        }
        List<Version> inUse = new ArrayList<>();
        for (var entry : times.entrySet()) {
            String key = deleted + "/" + entry.getKey();
            if (entry.getValue().isBefore(firstInUse)) {
                storage.delete(key);
                continue;
            }
            try {
                for (byte[] bytes : storage.read(key).stream().toList()) {
                    inUse.add(Version.read(Objects.requireNonNull(refs.get(entry.getKey())), bytes));
                }
            } catch (ArtifactException damaged) {
                // Nobody can have begun to load it.
            }
        }
        return inUse;
    }

    /** The caller checks the digest. */
    public Optional<InputStream> openBlob(String sha256) throws IOException {
        return storage.open(blob(sha256));
    }

    public Optional<InputStream> openBlob(String sha256, long from) throws IOException {
        return storage.open(blob(sha256), from);
    }

    public boolean hasBlob(String sha256, long size) throws IOException {
        return storage.status(blob(sha256))
                .filter(found -> found.size() == size)
                .isPresent();
    }

    public Optional<URI> presignBlob(String sha256, Duration validFor) throws IOException {
        return storage.presign(blob(sha256), validFor);
    }

    public Optional<byte[]> readDocument(String key) throws IOException {
        return storage.read(document(key));
    }

    /** Lets memory be reserved before a document is read. 0 if it is missing. */
    public long sizeOfDocument(String key) throws IOException {
        return storage.status(document(key)).map(Storage.Status::size).orElse(0L);
    }

    /** The names directly below a document key, or at the top for the empty key. */
    public List<String> list(String key) throws IOException {
        return storage.list(key.isEmpty() ? documents : document(key));
    }

    abstract String blob(String sha256);

    String document(String key) {
        Optional<String> problem = PlainPaths.problem(key);
        if (problem.isPresent()) {
            throw new IllegalArgumentException("the key " + PlainPaths.quote(key) + " " + problem.get());
        }
        return documents + "/" + key;
    }

    Reclaimed deleteUnused(List<String> folders, Set<String> kept, Instant writtenBefore) throws IOException {
        long files = 0;
        long bytes = 0;
        for (String place : folders) {
            for (String digest : storage.list(place)) {
                String key = place + "/" + digest;
                Optional<Storage.Status> unused = kept.contains(digest) ? Optional.empty() : storage.status(key);
                if (unused.isPresent() && unused.get().written().isBefore(writtenBefore)) {
                    storage.delete(key);
                    files++;
                    bytes += unused.get().size();
                }
            }
        }
        return new Reclaimed(files, bytes);
    }
}
