package dev.slotrun.e2b.internal.fleet;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.e2b.E2bSettings;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;

/** The last hour of one sandbox's metrics. Thread-safe. */
public final class Samples {
    static final int PERIOD_SECONDS = 5;
    private static final int KEPT = 3600 / PERIOD_SECONDS;

    private final Deque<Sample> kept = new ArrayDeque<>();

    public record Sample(
            long time, long cpuMicros, double cpuPercent, long memory, long cache, long diskUsed, long diskTotal) {}

    /** Returns the sample. It is kept only if the last one is old enough, so asking often pushes nothing out. */
    synchronized Sample add(JsonNode usage, E2bSettings.Size size) {
        long now = System.currentTimeMillis();
        long cpu = usage.path("cpu_us").asLong();
        Sample last = kept.peekLast();
        double percent =
                last == null ? 0 : (cpu - last.cpuMicros()) / 10.0 / Math.max(1, now - last.time()) / size.cpus();
        Sample sample = new Sample(
                now,
                cpu,
                Math.clamp(percent, 0, 100),
                usage.path("memory").asLong(),
                usage.path("cache").asLong(),
                usage.path("disk_used").asLong(),
                usage.path("disk_total").asLong());
        if (last == null || now - last.time() >= (PERIOD_SECONDS - 1) * 1000L) {
            kept.addLast(sample);
        }
        if (kept.size() > KEPT) {
            kept.removeFirst();
        }
        return sample;
    }

    public synchronized List<Sample> all() {
        return List.copyOf(kept);
    }
}
