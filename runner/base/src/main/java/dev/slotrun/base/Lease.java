package dev.slotrun.base;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * The sole hold on a lock file, among threads and processes. It ends when it is closed or its process dies, so whoever can
 * take it knows that the last holder is gone. The holder may delete the file.
 */
public final class Lease implements Closeable {
    /** Closing any channel to a file drops the whole process's lock on it, so a held one is never opened again. */
    private static final Set<Path> HELD_HERE = ConcurrentHashMap.newKeySet();

    private final Path file;
    private final FileChannel channel;
    private final AtomicBoolean closed = new AtomicBoolean();

    private Lease(Path file, FileChannel channel) {
        this.file = file;
        this.channel = channel;
    }

    /** Makes the file, but not its folder. Nothing if someone holds it, or has just deleted it. */
    public static Optional<Lease> tryTake(Path file) throws IOException {
        Path real = Objects.requireNonNull(file.toAbsolutePath().getParent())
                .toRealPath()
                .resolve(file.getFileName());
        if (!HELD_HERE.add(real)) {
            return Optional.empty();
        }
        FileChannel channel = null;
        boolean taken = false;
        try {
            Optional<Object> before = identity(real);
            channel = FileChannel.open(real, CREATE, WRITE, NOFOLLOW_LINKS);
            Optional<Object> opened = before.isPresent() ? before : identity(real);
            // A lock on a file that its last holder deleted excludes nobody.
            taken = channel.tryLock() != null && opened.isPresent() && opened.equals(identity(real));
            return taken ? Optional.of(new Lease(real, channel)) : Optional.empty();
        } finally {
            if (!taken) {
                release(real, channel);
            }
        }
    }

    @Override
    public void close() throws IOException {
        if (closed.compareAndSet(false, true)) {
            release(file, channel);
        }
    }

    /** Deletes the file while it is still held, and lets go. */
    public void delete() throws IOException {
        try (Lease _ = this) {
            Files.deleteIfExists(file);
        }
    }

    private static Optional<Object> identity(Path file) {
        return FileStatus.find(file).map(FileStatus::identity);
    }

    private static void release(Path file, @Nullable FileChannel channel) throws IOException {
        try {
            if (channel != null) {
                channel.close();
            }
        } finally {
            HELD_HERE.remove(file);
        }
    }
}
