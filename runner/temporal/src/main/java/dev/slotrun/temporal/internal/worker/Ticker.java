package dev.slotrun.temporal.internal.worker;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Repeats an action beside an attempt. A short attempt is over before the first time. */
final class Ticker implements AutoCloseable {
    private static final Duration PERIOD = Duration.ofMillis(400);

    private final CountDownLatch closed = new CountDownLatch(1);
    private final Thread thread;

    Ticker(Runnable action) {
        thread = Thread.startVirtualThread(() -> {
            while (!await(closed, PERIOD)) {
                try {
                    action.run();
                } catch (RuntimeException | Error fault) {
                    // Without its heartbeats, a node would be taken for lost and run again.
                    System.getLogger("dev.slotrun").log(Level.WARNING, "a worker missed a tick: " + fault);
                }
            }
        });
    }

    /** Whether the latch opened, or the thread was interrupted, within the time. */
    static boolean await(CountDownLatch latch, Duration time) {
        try {
            return latch.await(time.toMillis(), TimeUnit.MILLISECONDS);
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
            return true;
        }
    }

    /** Waits for an action that is under way. */
    @Override
    public void close() {
        closed.countDown();
        try {
            thread.join();
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
        }
    }
}
