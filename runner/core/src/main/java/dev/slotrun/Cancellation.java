package dev.slotrun;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Ends commands from another thread. One instance may serve many commands; once cancelled, it stays so. */
public final class Cancellation {
    private final List<Runnable> actions = new ArrayList<>();
    private final CountDownLatch cancelled = new CountDownLatch(1);

    /** One that is not cancelled yet. Thread-safe. */
    public Cancellation() {}

    /** Ends every command that was given this instance, with its whole process tree. */
    public void cancel() {
        List<Runnable> due;
        synchronized (this) {
            cancelled.countDown();
            due = List.copyOf(actions);
            actions.clear();
        }
        due.forEach(Runnable::run);
    }

    /** Whether {@link #cancel} has been called. */
    public boolean isCancelled() {
        return cancelled.getCount() == 0;
    }

    /** Sleeps, and returns whether it did so to the end: neither cancelled nor interrupted. An interrupt stays set. */
    public boolean pause(Duration time) {
        try {
            return !cancelled.await(TimeUnit.NANOSECONDS.convert(time), TimeUnit.NANOSECONDS);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    /** Runs the action on cancellation, or now if that has happened, unless the registration is closed first. */
    public Registration onCancel(Runnable action) {
        synchronized (this) {
            if (!isCancelled()) {
                actions.add(action);
                return () -> forget(action);
            }
        }
        action.run();
        return () -> {};
    }

    private synchronized void forget(Runnable action) {
        actions.remove(action);
    }

    /** Withdraws an action when closed. */
    public interface Registration extends AutoCloseable {
        @Override
        void close();
    }
}
