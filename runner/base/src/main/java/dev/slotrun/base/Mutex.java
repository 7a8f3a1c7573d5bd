package dev.slotrun.base;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Path;
import java.util.Optional;

/** Lets threads and processes take turns. It is not re-entrant. */
public final class Mutex {
    private static final int LONGEST_PAUSE_MILLIS = 16;

    private Mutex() {}

    /** Waits for the {@link Lease} on a lock file. */
    public static Lease lock(Path file) throws IOException {
        return await(file, () -> Lease.tryTake(file));
    }

    static <T> T await(Path file, ScopedValue.CallableOp<Optional<T>, IOException> attempt) throws IOException {
        // Not the kernel's wait: it takes two processes whose threads hold different locks for a deadlock.
        for (int pause = 1; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MILLIS)) {
            Optional<T> lease = attempt.call();
            if (lease.isPresent()) {
                return lease.get();
            }
            try {
                Thread.sleep(pause);
            } catch (InterruptedException _) {
                Thread.currentThread().interrupt();
                throw new InterruptedIOException("interrupted while waiting for " + file);
            }
        }
    }
}
