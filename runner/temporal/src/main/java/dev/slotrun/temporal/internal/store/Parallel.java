package dev.slotrun.temporal.internal.store;

import java.util.List;
import java.util.function.Function;
import java.util.stream.Gatherers;

/** A store's requests mostly wait, so several go at once. */
public final class Parallel {
    private static final int REQUESTS = 8;

    private Parallel() {}

    /** In the order of the items. */
    public static <T, R> List<R> map(List<T> items, Function<T, R> request) {
        return items.stream().gather(Gatherers.mapConcurrent(REQUESTS, request)).toList();
    }
}
