package dev.slotrun.internal.packages;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Remembers what every step would work out again. It passes over long keys, and starts afresh when it is full. */
final class Memo<V> {
    static final int MAX_KEY_CHARS = 1024;

    private final Map<String, V> values = new ConcurrentHashMap<>();
    private final int capacity;

    Memo(int capacity) {
        this.capacity = capacity;
    }

    @Nullable
    V get(String key) {
        return values.get(key);
    }

    void put(String key, V value) {
        if (key.length() <= MAX_KEY_CHARS) {
            if (values.size() >= capacity) {
                values.clear();
            }
            values.put(key, value);
        }
    }
}
