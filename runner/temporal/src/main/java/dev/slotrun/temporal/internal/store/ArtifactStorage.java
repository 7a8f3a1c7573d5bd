package dev.slotrun.temporal.internal.store;

import dev.slotrun.artifacts.Storage;
import dev.slotrun.artifacts.Storage.Reclaimed;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** Artifacts in the shared store, below one of its folders. */
public record ArtifactStorage(ObjectStore store, String root, Path workFolder) implements Storage {
    /** Machines share no lock. A put writes each of its blobs anew, so a prune can tell those by their age. */
    private static final Duration LONGEST_PUT = Duration.ofDays(1);

    @Override
    public Storage part(String name) {
        return new ArtifactStorage(store, root + "/" + name, workFolder);
    }

    /** All parts share one work folder, so any one of them can sweep it. */
    @Override
    public List<String> parts() {
        return List.of("default");
    }

    @Override
    public long sizeOfDocument(String key) throws IOException {
        return call(() -> store.status(document(key)))
                .map(ObjectStore.Status::size)
                .orElse(0L);
    }

    @Override
    public InputStream openBlob(String sha256) throws IOException {
        return call(() -> store.open(blob(sha256))).orElseThrow(() -> new NoSuchFileException(blob(sha256)));
    }

    @Override
    public Optional<byte[]> readDocument(String key) throws IOException {
        return call(() -> store.read(document(key)));
    }

    @Override
    public List<String> list(String key) throws IOException {
        return call(() -> store.list(document(key)));
    }

    @Override
    public boolean putIfAbsent(String key, byte[] document, Map<String, Path> blobs) throws IOException {
        return call(() -> {
            Parallel.map(List.copyOf(blobs.entrySet()), blob -> {
                store.upload(blob(blob.getKey()), blob.getValue());
                return blob;
            });
            // A write whose answer was lost is sent again, and then finds its own document there.
            return store.create(document(key), document)
                    || Arrays.equals(document, store.read(document(key)).orElse(null));
        });
    }

    @Override
    public Reclaimed prune(BlobsInUse inUse) throws IOException {
        Instant oldEnough = Instant.now().minus(LONGEST_PUT);
        Set<String> kept = inUse.find();
        return call(() -> {
            long files = 0;
            long bytes = 0;
            for (String digest : store.list(root + "/blobs")) {
                Optional<ObjectStore.Status> unused =
                        kept.contains(digest) ? Optional.empty() : store.status(blob(digest));
                if (unused.isPresent() && unused.get().written().isBefore(oldEnough)) {
                    store.delete(blob(digest));
                    files++;
                    bytes += unused.get().size();
                }
            }
            return new Reclaimed(files, bytes);
        });
    }

    private String blob(String sha256) {
        return root + "/blobs/" + sha256;
    }

    private String document(String key) {
        return root + "/documents" + (key.isEmpty() ? "" : "/" + key);
    }

    private static <T> T call(Supplier<T> request) throws IOException {
        try {
            return request.get();
        } catch (StoreException error) {
            throw new IOException(error.getMessage(), error);
        }
    }
}
