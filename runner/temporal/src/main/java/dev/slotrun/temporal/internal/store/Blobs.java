package dev.slotrun.temporal.internal.store;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import dev.slotrun.base.CheckedStream;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.TrustedPaths;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.time.Instant;
import java.util.Base64;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/** Moves {@link Content} to and from folders of the store, through a cache by digest on this machine's disk. */
public final class Blobs {
    static final int LARGEST_INLINE = 4096;

    private static final String DRAFT = "draft-";

    private final ObjectStore store;
    private final Path cache;
    private final long cacheBytes;
    private final AtomicLong addedSinceTrim = new AtomicLong();

    /** The store has lost the bytes, or holds others. */
    public static final class Damaged extends IOException {
        private static final long serialVersionUID = 1L;

        public Damaged(String message) {
            super(message);
        }
    }

    public Blobs(ObjectStore store, Path cache, long cacheBytes) {
        this.store = store;
        this.cache = cache;
        this.cacheBytes = cacheBytes;
        addedSinceTrim.set(cacheBytes);
    }

    public Content put(String folder, byte[] bytes) {
        String digest = Sha256.hex(bytes);
        if (bytes.length <= LARGEST_INLINE) {
            return new Content(digest, bytes.length, Base64.getEncoder().encodeToString(bytes));
        }
        store.write(folder + "/" + digest, bytes);
        return new Content(digest, bytes.length, null);
    }

    /** The file is named by its open descriptor's path. */
    @TrustedPaths(HELD)
    public Content put(String folder, Path file) throws IOException {
        return Files.size(file) <= LARGEST_INLINE ? put(folder, Files.readAllBytes(file)) : putBlob(folder, file);
    }

    @TrustedPaths(HELD)
    Content putBlob(String folder, Path file) throws IOException {
        MessageDigest digest = Sha256.newDigest();
        Content content;
        try (InputStream in = new DigestInputStream(Files.newInputStream(file), digest)) {
            long size = in.transferTo(OutputStream.nullOutputStream());
            content = new Content(Sha256.hex(digest), size, null);
        }
        store.upload(folder + "/" + content.sha256(), file);
        try (InputStream in = Files.newInputStream(file)) {
            keep(content, in, folder).close();
        } catch (IOException noRoom) {
            // It is in the store. The copy here would only have saved a download.
        }
        return content;
    }

    @TrustedPaths(OWN)
    public InputStream open(String folder, Content content) throws IOException {
        if (content.base64() != null) {
            return new ByteArrayInputStream(Base64.getDecoder().decode(content.base64()));
        }
        try {
            Path cached = Files.setLastModifiedTime(cached(content), FileTime.from(Instant.now()));
            if (Files.size(cached) == content.size()) {
                return Files.newInputStream(cached);
            }
        } catch (NoSuchFileException notCached) {
            // Fetched below.
        }
        try (InputStream in =
                store.open(folder + "/" + content.sha256()).orElseThrow(() -> damaged(folder, content, "is gone"))) {
            return keep(content, in, folder);
        }
    }

    public byte[] read(String folder, Content content) throws IOException {
        try (InputStream in = open(folder, content)) {
            return in.readAllBytes();
        }
    }

    /** Writes a new file that a slot can read, whatever the umask. */
    @TrustedPaths(OWN)
    public void copy(String folder, Content content, Path to, boolean executable) throws IOException {
        try (InputStream in = open(folder, content)) {
            Files.copy(in, to);
        }
        Files.setPosixFilePermissions(to, PosixFilePermissions.fromString(executable ? "rwxr-xr-x" : "rw-r--r--"));
    }

    /** The stream is opened before the file is in the cache, from where a trim could take it. */
    @TrustedPaths(OWN)
    private InputStream keep(Content content, InputStream source, String folder) throws IOException {
        if (addedSinceTrim.addAndGet(content.size()) >= cacheBytes / 8) {
            trim();
        }
        Path draft = Files.createTempFile(OwnFolders.makePrivate(cache), DRAFT, "");
        try {
            try (OutputStream out = Files.newOutputStream(draft)) {
                new CheckedStream(source, content.sha256(), content.size(), early -> mismatch(folder, content, early))
                        .transferTo(out);
            }
            InputStream kept = Files.newInputStream(draft);
            Files.move(draft, cached(content), ATOMIC_MOVE, REPLACE_EXISTING);
            return kept;
        } finally {
            Files.deleteIfExists(draft);
        }
    }

    private Damaged mismatch(String folder, Content content, boolean endedEarly) {
        if (endedEarly
                && store.status(folder + "/" + content.sha256())
                        .filter(status -> status.size() == content.size())
                        .isPresent()) {
            throw new StoreException(store.url(), "a download was cut short");
        }
        return damaged(folder, content, "does not match its digest");
    }

    /** Removes what was used longest ago. A draft counts only once it is old enough to be a dead process's. */
    @TrustedPaths(OWN)
    private synchronized void trim() throws IOException {
        addedSinceTrim.set(0);
        record Entry(Path file, long size, long used) {}
        List<Entry> entries;
        try (Stream<Path> files = Files.list(OwnFolders.makePrivate(cache))) {
            entries = files.map(file -> new Entry(
                            file, file.toFile().length(), file.toFile().lastModified()))
                    .sorted(Comparator.comparingLong(Entry::used).reversed())
                    .toList();
        }
        long total = 0;
        long anHourAgo = Instant.now().minusSeconds(3600).toEpochMilli();
        for (Entry entry : entries) {
            total += entry.size();
            boolean draft = entry.file().getFileName().toString().startsWith(DRAFT);
            if (draft ? entry.used() < anHourAgo : total > cacheBytes) {
                Files.deleteIfExists(entry.file());
            }
        }
    }

    private Path cached(Content content) throws Damaged {
        if (!content.sha256().matches("[0-9a-f]{64}")) {
            throw new Damaged("a document in %s holds no valid digest".formatted(store.url()));
        }
        return cache.resolve(content.sha256());
    }

    private Damaged damaged(String folder, Content content, String how) {
        return new Damaged("%s/%s/%s %s".formatted(store.url(), folder, content.sha256(), how));
    }
}
