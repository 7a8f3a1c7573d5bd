package dev.slotrun.temporal.internal.service;

import dev.slotrun.relay.MaxRuns;
import dev.slotrun.relay.RelayException;
import dev.slotrun.temporal.internal.run.RunIndex;
import dev.slotrun.temporal.internal.run.Unfinished;
import dev.slotrun.tenants.Quota;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/**
 * Holds a service to {@code --max-runs}. A listing for each trigger would cost too much, so it counts a recent one and
 * what it has admitted since. Other services' newest runs can be missing from that.
 */
final class RunPlaces {
    private static final long FRESH_NANOS = Duration.ofSeconds(1).toNanos();

    private final RunIndex index;
    private final MaxRuns maxRuns;
    private final Function<String, Quota> quotaOf;
    private final Object listing = new Object();

    /** Admitted, and perhaps not in the store yet. */
    private final List<Unfinished> starting = new ArrayList<>();

    /** What the newest listing may have missed. */
    private Set<Unfinished> recent = new HashSet<>();

    private Set<Unfinished> counted = new HashSet<>();
    private volatile long listedAt = System.nanoTime() - 2 * FRESH_NANOS;

    RunPlaces(RunIndex index, MaxRuns maxRuns, Function<String, Quota> quotaOf) {
        this.quotaOf = quotaOf;
        this.index = index;
        this.maxRuns = maxRuns;
    }

    /** Keeps a place for the pass while {@code start} makes it count in the store, or refuses it. */
    <T> T admit(String user, String runId, int number, Supplier<T> start) {
        var pass = Unfinished.of(user, runId, number);
        long asked = System.nanoTime();
        listUnlessDoneSince(asked - FRESH_NANOS);
        try {
            take(user, pass);
        } catch (RelayException full) {
            // Runs may have ended since.
            listUnlessDoneSince(asked);
            take(user, pass);
        }
        try {
            return start.get();
        } finally {
            synchronized (this) {
                starting.remove(pass);
            }
        }
    }

    private synchronized void take(String user, Unfinished pass) {
        LongSupplier ofUser = () -> counted.stream()
                .filter(other -> other.owner().equals(pass.owner()))
                .count();
        MaxRuns.requireWithin(quotaOf.apply(user), user, ofUser);
        maxRuns.requireRoom(counted.size(), user, ofUser);
        starting.add(pass);
        recent.add(pass);
        counted.add(pass);
    }

    /** Callers that wait together share one listing. */
    private void listUnlessDoneSince(long moment) {
        if (listedAt - moment > 0) {
            return;
        }
        synchronized (listing) {
            if (listedAt - moment > 0) {
                return;
            }
            long began = System.nanoTime();
            synchronized (this) {
                recent = new HashSet<>(starting);
            }
            Set<Unfinished> listed = new HashSet<>(index.unfinished());
            synchronized (this) {
                listed.addAll(recent);
                counted = listed;
            }
            listedAt = began;
        }
    }
}
