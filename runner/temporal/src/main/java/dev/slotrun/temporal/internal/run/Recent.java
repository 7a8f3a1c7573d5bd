package dev.slotrun.temporal.internal.run;

import com.google.common.cache.CacheBuilder;
import java.time.Duration;
import java.util.Map;
import java.util.function.Supplier;

/** Keeps an answer for ten times as long as it took, so that a long listing is seldom made and a short one is always fresh. */
public final class Recent<K, V> {
    private static final int KEPT_FOR_TIMES = 10;
    /** One that is quicker than this is not kept at all. */
    private static final long QUICK_NANOS = Duration.ofMillis(100).toNanos();

    private final Map<K, Answer<V>> answers =
            CacheBuilder.newBuilder().maximumSize(10_000).<K, Answer<V>>build().asMap();

    private record Answer<V>(V value, long until) {}

    public V get(K key, Supplier<V> question) {
        long asked = System.nanoTime();
        Answer<V> known = answers.get(key);
        if (known != null && known.until() - asked > 0) {
            return known.value();
        }
        V value = question.get();
        long took = System.nanoTime() - asked;
        answers.put(key, new Answer<>(value, took < QUICK_NANOS ? asked : asked + KEPT_FOR_TIMES * took));
        return value;
    }

    void forget(K key) {
        answers.remove(key);
    }
}
