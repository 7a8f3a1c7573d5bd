package dev.slotrun.temporal.internal.worker;

import dev.slotrun.spi.Admission;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;

/**
 * Shares a worker's places between users, as the runner does its own. Temporal hands over whichever node is next, and
 * one that waited here would keep the node behind it from every worker. So it waits only while places turn over fast.
 */
final class NodePlaces {
    private static final Duration SHORTEST_DELAY = Duration.ofMillis(500);
    private static final Duration LONGEST_DELAY = Duration.ofMinutes(1);

    private final int capacity;
    private final Duration patience;
    private final Map<String, Integer> runningOf = new HashMap<>();
    private int running;

    /** When a place last came free for a user who runs some already. */
    private long openedAt = System.nanoTime();

    NodePlaces(int capacity, Duration patience) {
        this.capacity = capacity;
        this.patience = patience;
    }

    /**
     * Nothing if the node has a place, which it must give back. Otherwise, when it should come again.
     *
     * @param delivery how often it has come, from 1
     */
    synchronized Optional<Duration> take(String user, int quota, int delivery) throws InterruptedException {
        long deadline = openedAt + patience.toNanos();
        while (running >= Admission.placesFor(capacity, runningOf.containsKey(user))) {
            long left = deadline - System.nanoTime();
            if (left <= 0) {
                // The longer nodes take, the less is lost by asking seldom.
                long delay = (System.nanoTime() - openedAt) / 4;
                return Optional.of(
                        Duration.ofNanos(Math.clamp(delay, SHORTEST_DELAY.toNanos(), LONGEST_DELAY.toNanos())));
            }
            TimeUnit.NANOSECONDS.timedWait(this, left);
        }
        if (runningOf.getOrDefault(user, 0) >= quota) {
            return Optional.of(Collections.min(List.of(SHORTEST_DELAY.multipliedBy(delivery), LONGEST_DELAY)));
        }
        noteOpening();
        running++;
        runningOf.merge(user, 1, Integer::sum);
        return Optional.empty();
    }

    synchronized void giveBack(String user) {
        running--;
        runningOf.computeIfPresent(user, (_, count) -> count == 1 ? null : count - 1);
        noteOpening();
        notifyAll();
    }

    private void noteOpening() {
        if (running < Admission.placesFor(capacity, true)) {
            openedAt = System.nanoTime();
        }
    }
}
