package dev.slotrun.artifacts.internal.store;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Syncs and uploads mostly wait, so several go at once. A sync would hold up a virtual thread's carrier. */
final class Parallel {
    private Parallel() {}

    interface Action<T> {
        void on(T item) throws IOException;
    }

    /** What has not begun when a failure is seen never does. */
    static <T> void forEach(Collection<T> items, int atOnce, Action<T> action) throws IOException {
        try (ExecutorService threads = Executors.newFixedThreadPool(atOnce)) {
            List<Future<T>> started = new ArrayList<>();
            try {
                for (T item : items) {
                    started.add(threads.submit(() -> {
                        action.on(item);
                        return item;
                    }));
                }
                for (Future<T> one : started) {
                    one.get();
                }
            } finally {
                threads.shutdownNow();
            }
        } catch (ExecutionException failure) {
            throw failure.getCause() instanceof IOException cause ? cause : new IOException(failure);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("the put was interrupted");
        }
    }
}
