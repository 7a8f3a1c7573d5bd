package dev.slotrun.base;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collection;
import java.util.List;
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

    public static <T> void forEach(Collection<T> items, int atOnce, Action<T> action) throws IOException {
        Function<T, T> unchecked = item -> {
            try {
                action.on(item);
                return item;
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        };
        try {
            items.stream().gather(Gatherers.mapConcurrent(atOnce, unchecked)).forEach(_ -> {});
        } catch (UncheckedIOException failure) {
            throw failure.getCause();
        }
    }
}
