package dev.slotrun.base;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Named holds like a {@link Lease}, as the bytes of one lock file, so that taking one makes no file. Many may share a
 * hold, to keep out whoever would take it alone. The file is made, but not its folder.
 */
public record Leases(Path file) {
    /** Shared by a backup, and taken alone by whatever removes what a backup may be about to copy. */
    public static final String WHOLE_STATE = "state";

    /** Closing any channel to a file drops the whole process's locks on it, so each has one, while it has holds. */
    private static final Map<Path, Opened> OPENED = new HashMap<>();

    private record Opened(FileChannel channel, Map<Long, Held> holds) {}

    private static final class Held {
        final FileLock lock;
        final boolean isShared;
        int holders;

        Held(FileLock lock, boolean isShared) {
            this.lock = lock;
            this.isShared = isShared;
        }
    }

    /** Those on what the processes of a state folder are using. */
    public static Leases ofState(Path stateDir) {
        return new Leases(stateDir.resolve("in-use.lock"));
    }

    /** Nothing if a thread or another process holds it, also with others. */
    public Optional<Closeable> tryTake(String name) throws IOException {
        return attempt(positionOf(name), false);
    }

    /** As above. No name stands for a number below 2 to the 61st. */
    public Optional<Closeable> tryTake(long number) throws IOException {
        return attempt(number, false);
    }

    /** Waits until nobody holds it. */
    public Closeable take(String name) throws IOException {
        return Mutex.await(file, () -> tryTake(name));
    }

    /** At this moment. */
    public boolean isHeld(String name) throws IOException {
        try (Closeable alone = tryTake(name).orElse(null)) {
            return alone == null;
        }
    }

    /** Waits while someone holds it alone. */
    public Closeable share(String name) throws IOException {
        return Mutex.await(file, () -> attempt(positionOf(name), true));
    }

    private Optional<Closeable> attempt(long position, boolean shared) throws IOException {
        Path real = Objects.requireNonNull(file.toAbsolutePath().getParent())
                .toRealPath()
                .resolve(file.getFileName());
        synchronized (OPENED) {
            Opened opened = OPENED.get(real);
            if (opened == null) {
                opened = new Opened(open(real), new HashMap<>());
                OPENED.put(real, opened);
            }
            try {
                return join(real, opened, position, shared);
            } finally {
                closeIfIdle(real, opened);
            }
        }
    }

    private static Optional<Closeable> join(Path real, Opened opened, long position, boolean shared)
            throws IOException {
        Held before = opened.holds().get(position);
        FileLock lock = before == null ? opened.channel().tryLock(position, 1, shared) : null;
        Held held = lock != null ? new Held(lock, shared) : shared && before != null && before.isShared ? before : null;
        if (held == null) {
            return Optional.empty();
        }
        opened.holds().put(position, held);
        held.holders++;
        AtomicBoolean left = new AtomicBoolean();
        return Optional.of(() -> {
            synchronized (OPENED) {
                if (!left.getAndSet(true) && --held.holders == 0) {
                    opened.holds().remove(position);
                    held.lock.release();
                    closeIfIdle(real, opened);
                }
            }
        });
    }

    private static void closeIfIdle(Path real, Opened opened) throws IOException {
        if (opened.holds().isEmpty()) {
            OPENED.remove(real);
            opened.channel().close();
        }
    }

    private static FileChannel open(Path file) throws IOException {
        try {
            return FileChannel.open(file, READ, WRITE, NOFOLLOW_LINKS);
        } catch (NoSuchFileException first) {
            try {
                FileChannel.open(file, CREATE_NEW, WRITE).close();
                // One that root has made must not shut out the folder's owner.
                Path folder = Objects.requireNonNull(file.getParent());
                int owner = FileStatus.of(folder).uid();
                if (owner > 0 && FileStatus.of(file, NOFOLLOW_LINKS).uid() == 0) {
                    Files.setAttribute(file, "unix:uid", owner, NOFOLLOW_LINKS);
                }
            } catch (FileAlreadyExistsException madeMeanwhile) {
                // As good as ours.
            }
            return FileChannel.open(file, READ, WRITE, NOFOLLOW_LINKS);
        }
    }

    private static long positionOf(String name) {
        return (ByteBuffer.wrap(Sha256.of(name)).getLong() >>> 3) | (1L << 61);
    }
}
