package dev.slotrun.relay.internal.served;

import dev.slotrun.Cancellation;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.internal.run.RunDriver;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.ServedRuns;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.relay.spi.Releases;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Keeps one thread on each run that goes on, and that no other process is driving. */
final class Drivers {

    /** So that a wait also ends while other runs take every place. */
    private static final int FEWEST_WOKEN = 16;

    private final RunStore store;
    private final ServedRuns runs;
    private final RunDriver driver;
    private final Function<StoredRun, Releases.Opened> releaseOf;
    private final LiveRun.Turns turns;
    private final Map<String, LiveRun> live = new ConcurrentHashMap<>();

    Drivers(
            RunStore store,
            ServedRuns runs,
            RunDriver driver,
            Function<StoredRun, Releases.Opened> releaseOf,
            LiveRun.Turns turns) {
        this.store = store;
        this.runs = runs;
        this.driver = driver;
        this.releaseOf = releaseOf;
        this.turns = turns;
    }

    @Nullable
    LiveRun of(String runId) {
        return live.get(runId);
    }

    int count() {
        return live.size();
    }

    long count(String user) {
        return live.values().stream().filter(run -> run.user.equals(user)).count();
    }

    Cancellation draining() {
        return turns.draining();
    }

    /** {@code checked} is the run's release if it has just been opened. */
    void start(StoredRun run, Releases.@Nullable Opened checked) {
        LiveRun mine = new LiveRun(run.user(), turns);
        if (!draining().isCancelled() && live.putIfAbsent(run.id(), mine) == null) {
            Thread.ofVirtual().name("run-" + run.id()).start(() -> drive(run, checked, mine));
        }
    }

    /** Takes up what a restart, a failing disk or another process left, and passes on a stop that another took. */
    void adopt() {
        for (StoredRun run : runs.going()) {
            LiveRun mine = live.get(run.id());
            if (mine == null) {
                start(run, null);
            } else if (run.stopping()
                    && store.find(run.id()).filter(StoredRun::stopping).isPresent()) {
                mine.stop.cancel();
            }
        }
    }

    /** Has waiting runs whose time is up go on, as far as there are places for them. */
    void wake(int places) {
        for (StoredRun run : runs.overdue(Math.max(places - count(), FEWEST_WOKEN))) {
            store.wake(run);
            start(run, null);
        }
    }

    /** For a run that has just been answered. The thread that set it aside may not have let go yet. */
    void goOn(StoredRun run) {
        LiveRun last = live.get(run.id());
        if (last == null) {
            start(run, null);
        } else {
            var _ = last.released.onCancel(() -> start(run, null));
        }
    }

    /** Lets the nodes that are running finish and be recorded. */
    void awaitNodes(Duration patience) throws InterruptedException {
        long deadline = System.nanoTime() + patience.toNanos();
        turns.scripts().drain(patience);
        turns.agents().drain(Duration.ofNanos(deadline - System.nanoTime()));
    }

    private void drive(StoredRun run, Releases.@Nullable Opened checked, LiveRun mine) {
        try {
            driver.driveServed(run, () -> checked == null ? releaseOf.apply(run) : checked, mine, mine, mine.stop);
        } catch (RelayException storeFailed) {
            if (!draining().isCancelled()) {
                EmbeddedRuns.LOG.log(
                        Level.WARNING, "run %s has to wait: %s".formatted(run.id(), storeFailed.getMessage()));
            }
        } finally {
            live.remove(run.id());
            mine.release();
        }
    }
}
