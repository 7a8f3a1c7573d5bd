package dev.slotrun.temporal.internal.run;

import dev.slotrun.Cancellation;
import java.util.function.Consumer;
import java.util.stream.Gatherers;

/** Writes the entries that runs lack: those of an earlier release, which had none, and those of a restore. Any service does it, once. */
public record Refiling(Shared shared) {
    public static final String FOLDER = "filing";

    private static final String DONE = FOLDER + "/done.json";
    private static final String RESTORED = FOLDER + "/restored.json";

    private record Note(long at) {}

    public void noteRestore() {
        shared.documents().replace(RESTORED, new Note(System.currentTimeMillis()));
    }

    /** While this holds, Temporal may never have heard of the store's unfinished runs. */
    public boolean followsRestore() {
        return shared.store().status(RESTORED).isPresent();
    }

    /** Until then, the lists may lack runs, and an old run's key cannot be found from the run. */
    public boolean isDone() {
        return !followsRestore() && shared.store().status(DONE).isPresent();
    }

    /** {@code goOn} gets each unfinished run of a restore. */
    public void catchUp(Consumer<Snapshot> goOn, Cancellation closing) {
        if (isDone()) {
            return;
        }
        boolean restored = followsRestore();
        shared.runs()
                .keys()
                .takeWhile(_ -> !closing.isCancelled())
                .gather(Gatherers.windowFixed(200))
                .forEach(keys -> RunIndex.each(keys, key -> Damage.passOver(() -> refile(key, restored, goOn))));
        if (!closing.isCancelled()) {
            shared.documents().replace(DONE, new Note(System.currentTimeMillis()));
            if (restored) {
                shared.store().delete(RESTORED);
            }
        }
    }

    private void refile(String key, boolean restored, Consumer<Snapshot> goOn) {
        RunRecord run = shared.runs().byKey(key).orElse(null);
        // A run that has its key in its record has had its entries from the start.
        if (run == null || (run.key() != null && !restored)) {
            return;
        }
        shared.runs().find(run.id()).map(Snapshot::of).ifPresent(seen -> {
            new Passes(shared).fileAnew(seen, key);
            if (restored && seen.pass().end() == null && !seen.pass().deletes()) {
                goOn.accept(seen);
            }
        });
    }
}
