package dev.slotrun.base;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Function;
import java.util.stream.Gatherers;

/** Requests to a store, and syncs, mostly wait, so several go at once. A failure stops the rest. */
public final class Parallel {
    private static final int REQUESTS = 8;

    private Parallel() {}

    /** Something to do with one item. */
    @FunctionalInterface
    public interface Action<T> {
        void on(T item) throws IOException;
    }

    /** In the order of the items. */
    public static <T, R> List<R> map(List<T> items, Function<T, R> request) {
        return items.stream().gather(Gatherers.mapConcurrent(REQUESTS, request)).toList();
    }

    /** On a few threads: a virtual one for each of many syncs takes nearly twice the processor time. */
    public static <T> void forEach(Collection<T> items, int atOnce, Action<T> action) throws IOException {
        try (ExecutorService threads = Executors.newFixedThreadPool(atOnce)) {
            List<Future<T>> tasks = items.stream()
                    .map(item -> threads.submit(() -> {
                        action.on(item);
                        return item;
                    }))
                    .toList();
            try {
                for (Future<T> task : tasks) {
                    task.get();
                }
            } finally {
                threads.shutdownNow();
            }
        } catch (ExecutionException failure) {
            switch (failure.getCause()) {
                case IOException cause -> throw cause;
                case RuntimeException cause -> throw cause;
                case Error cause -> throw cause;
                case null, default -> throw new IOException(failure);
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted while waiting for a disk or a store");
        }
    }
}
