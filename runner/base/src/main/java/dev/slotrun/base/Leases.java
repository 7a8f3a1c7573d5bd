package dev.slotrun.base;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Path;
import java.util.Optional;

/**
 * Numbered holds like a {@link Lease}, as the bytes of one lock file, so that taking one makes no file. A process opens
 * each file once: closing a second would drop the first one's holds, as POSIX locks do.
 */
public final class Leases implements Closeable {
    private final FileChannel channel;

    /** Makes the file, but not its folder. */
    public Leases(Path file) throws IOException {
        channel = FileChannel.open(file, CREATE, WRITE, NOFOLLOW_LINKS);
    }

    /** Nothing if a thread or another process holds this number. */
    public Optional<Closeable> tryTake(long number) throws IOException {
        try {
            FileLock lock = channel.tryLock(number, 1, false);
            return lock == null ? Optional.empty() : Optional.of(lock::release);
        } catch (OverlappingFileLockException heldInThisProcess) {
            return Optional.empty();
        }
    }

    /** Ends every hold. */
    @Override
    public void close() throws IOException {
        channel.close();
    }
}
