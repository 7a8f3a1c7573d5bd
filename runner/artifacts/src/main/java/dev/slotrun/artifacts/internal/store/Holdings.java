package dev.slotrun.artifacts.internal.store;

import dev.slotrun.artifacts.Artifacts.Reclaimed;
import dev.slotrun.artifacts.Storage;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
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
    private final String documents;

    Holdings(Storage storage, String user, String folder, Path localFolder, Path workFolder) {
        this.user = user;
        this.storage = storage;
        this.blobs = folder + "/blobs";
        this.documents = folder + "/documents";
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
        for (String folder : folders) {
            for (String digest : storage.list(folder)) {
                String key = folder + "/" + digest;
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
