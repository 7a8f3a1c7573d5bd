package dev.slotrun;

import java.util.ArrayList;
import java.util.List;

/** Ends commands from another thread. One instance may serve many commands; once cancelled, it stays so. */
public final class Cancellation {
    private final List<Runnable> actions = new ArrayList<>();
    private boolean cancelled;

    /** One that is not cancelled yet. Thread-safe. */
    public Cancellation() {}

    /** Ends every command that was given this instance, with its whole process tree. */
    public void cancel() {
        List<Runnable> due;
        synchronized (this) {
            cancelled = true;
            due = List.copyOf(actions);
            actions.clear();
        }
        due.forEach(Runnable::run);
    }

    /** Whether {@link #cancel} has been called. */
    public synchronized boolean isCancelled() {
        return cancelled;
    }

    /** Runs the action on cancellation, or now if that has happened, unless the registration is closed first. */
    public Registration onCancel(Runnable action) {
        synchronized (this) {
            if (!cancelled) {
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
