package dev.slotrun.temporal.internal.store;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import dev.slotrun.base.IoErrors;
import dev.slotrun.relay.RunSummary.Status;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URLDecoder;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A store in a shared folder that has hard links. What it writes is its owner's alone. It never makes the folder
 * itself, so a share that is not mounted is an error and not an empty store.
 */
final class FolderStore implements ObjectStore {
    private static final String DRAFTS = "drafts";
    private static final Duration LONGEST_SILENCE = Duration.ofHours(1);

    private final Path root;

    FolderStore(Path root) {
        this.root = root.normalize();
    }

    static FolderStore at(String url) {
        String path = url.substring("file://".length()).replace("+", "%2B");
        try {
            return new FolderStore(Path.of(URLDecoder.decode(path, StandardCharsets.UTF_8)));
        } catch (IllegalArgumentException error) {
            throw new IllegalArgumentException(
                    "--store %s is not a valid URL; write a percent sign as %%25".formatted(url), error);
        }
    }

    @Override
    public String url() {
        return "file://" + root;
    }

    @Override
    public Optional<byte[]> read(String key) {
        return ifPresent(() -> Files.readAllBytes(path(key)));
    }

    @Override
    public Optional<InputStream> open(String key) {
        return ifPresent(() -> Files.newInputStream(path(key)));
    }

    @Override
    public void write(String key, byte[] content) {
        place(key, out -> out.write(content), true);
    }

    @Override
    public void upload(String key, Path file) {
        place(key, out -> Files.copy(file, out), true);
    }

    @Override
    public boolean create(String key, byte[] content) {
        return place(key, out -> out.write(content), false);
    }

    @Override
    public List<String> list(String folder, String after, int limit) {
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
    public Optional<Status> status(String key) {
        return ifPresent(() -> Files.readAttributes(path(key), BasicFileAttributes.class))
                .map(file -> new Status(file.size(), file.lastModifiedTime().toInstant()));
    }

    @Override
    public void delete(String key) {
        var _ = ifPresent(() -> Files.deleteIfExists(path(key)));
    }

    @Override
    public void sweep() {
        Instant abandoned = Instant.now().minus(LONGEST_SILENCE);
        for (String draft : list(DRAFTS)) {
            String key = DRAFTS + "/" + draft;
            status(key).filter(status -> status.written().isBefore(abandoned)).ifPresent(_ -> delete(key));
        }
    }

    @Override
    public void close() {}

    private boolean place(String key, Content content, boolean replace) {
        Path target = path(key);
        try {
            Path folder = makeFolder(Objects.requireNonNull(target.getParent()));
            Path draft = Files.createTempFile(makeFolder(root.resolve(DRAFTS)), "", "");
            try {
                try (OutputStream out = Files.newOutputStream(draft)) {
                    content.writeTo(out);
                }
                sync(draft);
                if (replace) {
                    Files.move(draft, target, ATOMIC_MOVE);
                } else {
                    Files.createLink(target, draft);
                }
            } catch (FileAlreadyExistsException taken) {
                return false;
            } finally {
                Files.deleteIfExists(draft);
            }
            sync(folder);
            return true;
        } catch (IOException error) {
            throw failure(error);
        }
    }

    private Path makeFolder(Path folder) throws IOException {
        if (folder.equals(root)) {
            requireRoot();
        } else if (!Files.isDirectory(folder)) {
            Path parent = makeFolder(Objects.requireNonNull(folder.getParent()));
            try {
                Files.createDirectory(
                        folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
            } catch (FileAlreadyExistsException byAnother) {
                // It may not have synced yet, so this goes on to do that too.
            }
            sync(parent);
        }
        return folder;
    }

    private static void sync(Path path) throws IOException {
        try (FileChannel channel = FileChannel.open(path)) {
            channel.force(true);
        }
    }

    private Path path(String key) {
        Path path = root.resolve(key).normalize();
        if (!path.startsWith(root)) {
            throw new IllegalArgumentException("the key %s leads out of the store".formatted(key));
        }
        return path;
    }

    private <T> Optional<T> ifPresent(Reading<T> reading) {
        try {
            return Optional.of(reading.run());
        } catch (NoSuchFileException absent) {
            requireRoot();
            return Optional.empty();
        } catch (IOException error) {
            throw failure(error);
        }
    }

    private void requireRoot() {
        if (!Files.isDirectory(root)) {
            throw new StoreException(url(), "there is no such folder; make it, or mount it", null);
        }
    }

    private StoreException failure(IOException error) {
        return new StoreException(url(), IoErrors.describe(error) + "; check its disk and its permissions", error);
    }

    private interface Reading<T> {
        T run() throws IOException;
    }

    private interface Content {
        void writeTo(OutputStream out) throws IOException;
    }
}
