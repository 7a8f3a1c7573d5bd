package dev.slotrun.artifacts.internal.store;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import dev.slotrun.artifacts.Storage;
import dev.slotrun.base.Durable;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Parallel;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.commons.io.function.IOSupplier;

/** A storage in a folder that no step is granted: each key is a path. */
@TrustedPaths(OWN)
public final class FolderStorage implements Storage {
    private static final String DRAFTS = "drafts";
    private static final Duration LONGEST_SILENCE = Duration.ofHours(1);

    /** The file system commits syncs that wait together as one. */
    private static final int SYNC_THREADS = 16;

    private final Path root;
    private final boolean shared;

    /** A root that is not {@code shared} may be missing, and is then empty. */
    public FolderStorage(Path root, boolean shared) {
        this.root = root.toAbsolutePath();
        this.shared = shared;
    }

    @Override
    public String url() {
        return "file://" + root;
    }

    @Override
    public Optional<byte[]> read(String key) throws Unavailable {
        return ifPresent(() -> Files.readAllBytes(path(key)));
    }

    @Override
    public Optional<InputStream> open(String key) throws Unavailable {
        return ifPresent(() -> Files.newInputStream(path(key)));
    }

    @Override
    public void write(String key, byte[] content) throws Unavailable {
        place(key, out -> out.write(content), true);
    }

    @Override
    public void upload(String key, Path file) throws Unavailable {
        place(key, out -> Files.copy(file, out), true);
    }

    @Override
    public boolean create(String key, byte[] content) throws Unavailable {
        return place(key, out -> out.write(content), false);
    }

    @Override
    public List<String> list(String folder, String after, int limit) throws Unavailable {
        return ifPresent(() -> {
                    try (Stream<Path> children = Files.list(path(folder))) {
                        return children.map(child -> child.getFileName().toString())
                                .filter(name -> name.compareTo(after) > 0)
                                .sorted()
                                .limit(limit)
                                .toList();
                    }
                })
                .orElse(List.of());
    }

    @Override
    public Optional<Status> status(String key) throws Unavailable {
        return ifPresent(() -> Files.readAttributes(path(key), BasicFileAttributes.class))
                .filter(file -> !file.isDirectory())
                .map(file -> new Status(file.size(), file.lastModifiedTime().toInstant()));
    }

    @Override
    public void delete(String key) throws Unavailable {
        var _ = ifPresent(() -> Files.deleteIfExists(path(key)));
    }

    /** As {@link #delete}, so that no power cut brings it back. */
    void deleteForGood(String key) throws IOException {
        delete(key);
        Durable.sync(parent(path(key)));
    }

    @Override
    public void deleteBelow(String folder) throws Unavailable {
        var _ = ifPresent(() -> {
            UntrustedTree.remove(path(folder), Reopener.NONE);
            Durable.sync(parent(path(folder)));
            return folder;
        });
    }

    @Override
    public void sweep() throws Unavailable {
        Instant abandoned = Instant.now().minus(LONGEST_SILENCE);
        for (String draft : list(DRAFTS)) {
            String key = DRAFTS + "/" + draft;
            if (status(key)
                    .filter(status -> status.written().isBefore(abandoned))
                    .isPresent()) {
                delete(key);
            }
        }
    }

    /**
     * Gives synced drafts their keys: first the parts, and then the one that names them. A failure takes new parts back,
     * so whoever gives any must hold a lock that keeps others from relying on them.
     *
     * @return false if the key was taken, and was not to be replaced
     */
    boolean commit(Map<String, Path> parts, String key, Path draft, boolean replace) throws IOException {
        Path target = path(key);
        List<Path> added = new ArrayList<>();
        try {
            Set<Path> unsynced = new HashSet<>();
            for (var part : parts.entrySet()) {
                Path place = path(part.getKey());
                if (unsynced.add(parent(place))) {
                    makeFolder(parent(place), unsynced);
                }
                boolean isNew = !Files.exists(place);
                Files.move(part.getValue(), place, ATOMIC_MOVE);
                if (isNew) {
                    added.add(place);
                }
            }
            makeFolder(parent(target), unsynced);
            sync(unsynced);
            if (replace) {
                Files.move(draft, target, ATOMIC_MOVE);
            } else if (!linkIfAbsent(target, draft)) {
                return false;
            }
        } catch (IOException | RuntimeException failure) {
            for (Path part : added) {
                Files.deleteIfExists(part);
            }
            throw failure;
        }
        Durable.sync(parent(target));
        return true;
    }

    Path path(String key) {
        if (key.startsWith("/") || ("/" + key + "/").contains("/../")) {
            throw new IllegalArgumentException("the key %s leads out of the store".formatted(key));
        }
        return root.resolve(key);
    }

    static void sync(Collection<Path> paths) throws IOException {
        Parallel.forEach(paths, SYNC_THREADS, Durable::sync);
    }

    private boolean place(String key, Durable.Content content, boolean replace) throws Unavailable {
        try {
            makeFolder(path(DRAFTS), new HashSet<>());
            Path draft = Files.createTempFile(path(DRAFTS), "", "");
            try {
                try (OutputStream out = Files.newOutputStream(draft)) {
                    content.writeTo(out);
                }
                Durable.sync(draft);
                return commit(Map.of(), key, draft, replace);
            } finally {
                Files.deleteIfExists(draft);
            }
        } catch (IOException error) {
            throw failure(error);
        }
    }

    /** Notes the folders to sync. On this machine's disk that is cheap, so it also covers those that a killed put made. */
    private void makeFolder(Path folder, Set<Path> unsynced) throws IOException {
        if (folder.equals(root)) {
            requireRoot();
        } else if (!shared || !Files.isDirectory(folder)) {
            makeFolder(parent(folder), unsynced);
            WorkFolder.createPrivate(folder);
            unsynced.add(parent(folder));
        }
    }

    private static boolean linkIfAbsent(Path link, Path file) throws IOException {
        try {
            Files.createLink(link, file);
            return true;
        } catch (FileAlreadyExistsException _) {
            return false;
        }
    }

    private static Path parent(Path path) {
        return Objects.requireNonNull(path.getParent());
    }

    private <T> Optional<T> ifPresent(IOSupplier<T> reading) throws Unavailable {
        try {
            return Optional.of(reading.get());
        } catch (NoSuchFileException absent) {
            requireRoot();
            return Optional.empty();
        } catch (IOException error) {
            throw failure(error);
        }
    }

    private void requireRoot() throws Unavailable {
        if (shared && !Files.isDirectory(root)) {
            throw new Unavailable(url(), "there is no such folder; make it, or mount it", null);
        }
    }

    private Unavailable failure(IOException error) {
        return error instanceof Unavailable explained
                ? explained
                : new Unavailable(url(), IoErrors.describe(error) + "; check its disk and its permissions", error);
    }
}
