package dev.slotrun.artifacts.internal.catalog;

import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/** What each user's artifacts took a moment ago. */
public final class RecentSizes {
    private static final Duration FRESH = Duration.ofSeconds(10);

    private final Map<String, Measured> sizes = new ConcurrentHashMap<>();

    private record Measured(long bytes, Instant until) {}

    public long measure(String user, Catalog catalog) throws IOException {
        long bytes = catalog.stock().bytes();
        Instant now = Instant.now();
        sizes.values().removeIf(size -> size.until().isBefore(now));
        sizes.put(user, new Measured(bytes, now.plus(FRESH)));
        return bytes;
    }

    public Optional<Long> recent(String user) {
        return Optional.ofNullable(sizes.get(user))
                .filter(size -> size.until().isAfter(Instant.now()))
                .map(Measured::bytes);
    }

    public void forget(String user) {
        sizes.remove(user);
    }
}
