package dev.slotrun.http.internal.flow;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** How long a client may keep us waiting. Bytes earn it more, and the time that we take ourselves costs it nothing. */
public final class Allowance {
    public static final Duration AT_FIRST = Duration.ofSeconds(10);

    private final long most;
    private long left;

    Allowance(Duration atFirst, Duration most) {
        this.left = atFirst.toNanos();
        this.most = most.toNanos();
    }

    void earn(long bytes, int bytesASecond) {
        left = Math.min(most, left + TimeUnit.SECONDS.toNanos(bytes) / bytesASecond);
    }

    /** False if the allowance ran out first. Once it has, each call waits a moment more. */
    boolean await(CompletableFuture<?> event, Duration moment) throws IOException {
        long started = System.nanoTime();
        try {
            event.get(Math.max(left, moment.toNanos()), TimeUnit.NANOSECONDS);
            return true;
        } catch (TimeoutException _) {
            return false;
        } catch (ExecutionException failed) {
            throw failed.getCause() instanceof IOException cause ? cause : new IOException(failed.getCause());
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException();
        } finally {
            left = Math.max(0, left - (System.nanoTime() - started));
        }
    }

    boolean isSpent() {
        return left == 0;
    }
}
