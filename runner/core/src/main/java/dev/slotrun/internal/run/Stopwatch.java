package dev.slotrun.internal.run;

import dev.slotrun.Outcome.Phase;
import java.time.Duration;
import java.util.EnumMap;
import java.util.Map;

/** Times the phases of one command. */
public final class Stopwatch {
    private final Map<Phase, Duration> times = new EnumMap<>(Phase.class);
    private long last = System.nanoTime();

    public void finished(Phase phase) {
        long now = System.nanoTime();
        times.merge(phase, Duration.ofNanos(now - last), Duration::plus);
        last = now;
    }

    Map<Phase, Duration> times() {
        return times;
    }
}
