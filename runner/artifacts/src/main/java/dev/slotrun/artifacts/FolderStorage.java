package dev.slotrun.artifacts;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import dev.slotrun.base.Durable;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Lease;
import dev.slotrun.base.Mutex;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;

/** A storage in a folder: {@code blobs/ab/ab12...}, {@code documents/<key>}, {@code parts/<name>/...}. */
final class FolderStorage implements Storage {
    /** The file system commits syncs that wait together as one. */
    private static final int SYNC_THREADS = 16;

    private final Path root;
    private final Path blobFolder;

    FolderStorage(Path root) {
        this.root = root;
        this.blobFolder = root.resolve("blobs");
    }

    @Override
    public Storage part(String name) {
        return new FolderStorage(below("parts", name));
    }

    @Override
    public List<String> parts() throws IOException {
        return children(root.resolve("parts")).stream()
                .map(child -> child.getFileName().toString())
                .toList();
    }

    @Override
    public long sizeOfDocument(String key) {
        return FileStatus.find(below("documents", key)).map(FileStatus::size).orElse(0L);
    }

    @Override
    public InputStream openBlob(String sha256) throws IOException {
        return Files.newInputStream(blob(sha256));
    }

    @Override
    public Optional<byte[]> readDocument(String key) throws IOException {
        try {
            return Optional.of(Files.readAllBytes(below("documents", key)));
        } catch (NoSuchFileException _) {
            return Optional.empty();
        }
    }

    @Override
    public List<String> list(String key) throws IOException {
        return children(key.isEmpty() ? root.resolve("documents") : below("documents", key)).stream()
                .map(child -> child.getFileName().toString())
                .toList();
    }

    @Override
    public boolean putIfAbsent(String key, byte[] document, Map<String, Path> blobs) throws IOException {
        try (WorkFolder work = WorkFolder.create(workFolder())) {
            // The slow part, comparing and syncing, comes before the lock.
            Map<Path, Path> ready = new HashMap<>();
            for (var blob : blobs.entrySet()) {
                if (!holdsSame(blob(blob.getKey()), blob.getValue())) {
                    ready.put(blob(blob.getKey()), linkOrCopy(blob.getValue(), work.newPath()));
                }
            }
            Path draft = Files.write(work.newPath(), document);
            sync(Stream.concat(ready.values().stream(), Stream.of(draft)).toList());
            return locked(() -> {
                for (var blob : blobs.entrySet()) {
                    Path place = blob(blob.getKey());
                    if (!ready.containsKey(place) && !Files.exists(place)) { // pruned since it was compared
                        Path again = linkOrCopy(blob.getValue(), work.newPath());
                        sync(List.of(again));
                        ready.put(place, again);
                    }
                }
                return commit(ready, draft, below("documents", key));
            });
        }
    }

    @Override
    public Reclaimed prune(BlobsInUse inUse) throws IOException {
        if (Files.notExists(root)) {
            return new Reclaimed(0, 0);
        }
        return locked(() -> {
            Set<String> kept = inUse.find();
            long files = 0;
            long bytes = 0;
            for (Path folder : children(blobFolder)) {
                for (Path blob : children(folder)) {
                    if (!kept.contains(blob.getFileName().toString())) {
                        files++;
                        bytes += Files.size(blob);
                        Files.delete(blob);
                    }
                }
            }
            return new Reclaimed(files, bytes);
        });
    }

    @Override
    public Path workFolder() {
        return root.resolve("work");
    }

    @Override
    public Path localFolder() {
        return root;
    }

    /** Under the lock nobody else has come to rely on a new blob, so a failure can take them all back. */
    private boolean commit(Map<Path, Path> blobs, Path draft, Path document) throws IOException {
        List<Path> added = new ArrayList<>();
        try {
            Set<Path> folders = new HashSet<>(Set.of(root));
            for (var blob : blobs.entrySet()) {
                Path place = blob.getKey();
                makeParents(place, folders);
                boolean isNew = !Files.exists(place);
                Files.move(blob.getValue(), place, ATOMIC_MOVE);
                if (isNew) {
                    added.add(place);
                }
            }
            makeParents(document, folders);
            sync(folders);
            if (!linkIfAbsent(document, draft)) {
                return false;
            }
        } catch (IOException | RuntimeException failure) {
            for (Path blob : added) {
                Files.deleteIfExists(blob);
            }
            throw failure;
        }
        sync(List.of(document.resolveSibling(".")));
        return true;
    }

    private static boolean linkIfAbsent(Path link, Path file) throws IOException {
        try {
            Files.createLink(link, file);
            return true;
        } catch (FileAlreadyExistsException _) {
            return false;
        }
    }

    private static void makeParents(Path file, Set<Path> made) throws IOException {
        Path folder = file.getParent();
        if (folder != null && made.add(folder)) {
            makeParents(folder, made);
            WorkFolder.createPrivate(folder);
        }
    }

    private <T> T locked(Work<T> work) throws IOException {
        try (Lease _ = Mutex.lock(root.resolve("lock"))) {
            return work.run();
        }
    }

    private interface Work<T> {
        T run() throws IOException;
    }

    private static void sync(Collection<Path> paths) throws IOException {
        List<Callable<Path>> syncs = new ArrayList<>();
        for (Path path : paths) {
            syncs.add(() -> {
                Durable.sync(path);
                return path;
            });
        }
        try (ExecutorService threads = Executors.newFixedThreadPool(SYNC_THREADS)) {
            for (Future<Path> sync : threads.invokeAll(syncs)) {
                sync.get();
            }
        } catch (ExecutionException failure) {
            throw failure.getCause() instanceof IOException cause ? cause : new IOException(failure);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("the put was interrupted");
        }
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

    private Path blob(String sha256) {
        if (!Blob.isDigest(sha256)) {
            throw new IllegalArgumentException(PlainPaths.quote(sha256) + " is not a SHA-256 in lower-case hex");
        }
        return blobFolder.resolve(sha256.substring(0, 2) + "/" + sha256);
    }

    private Path below(String folder, String key) {
        Optional<String> problem = PlainPaths.problem(key);
        if (problem.isPresent()) {
            throw new IllegalArgumentException("the key " + PlainPaths.quote(key) + " " + problem.get());
        }
        return root.resolve(folder).resolve(key);
    }

    private static List<Path> children(Path folder) throws IOException {
        try (Stream<Path> children = Files.list(folder)) {
            return children.toList();
        } catch (NoSuchFileException _) {
            return List.of();
        }
    }
}
