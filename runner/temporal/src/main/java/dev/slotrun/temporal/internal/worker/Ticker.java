package dev.slotrun.temporal.internal.worker;

import dev.slotrun.Cancellation;
import dev.slotrun.spi.Pause;
import java.lang.System.Logger.Level;
import java.time.Duration;

/** Repeats an action beside an attempt. A short attempt is over before the first time. */
final class Ticker implements AutoCloseable {
    private static final Duration PERIOD = Duration.ofMillis(400);

    private final Cancellation closed = new Cancellation();
    private final Thread thread;

    Ticker(Runnable action) {
        thread = Thread.startVirtualThread(() -> {
            while (Pause.sleep(PERIOD, closed)) {
                try {
                    action.run();
                } catch (RuntimeException | Error fault) {
                    // Without its heartbeats, a node would be taken for lost and run again.
                    System.getLogger("dev.slotrun").log(Level.WARNING, "a worker missed a tick: " + fault);
                }
            }
        });
    }

    /** Waits for an action that is under way. */
    @Override
    public void close() {
        closed.cancel();
        try {
            thread.join();
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
        }
    }
}
