package dev.slotrun.temporal.internal.run;

import dev.slotrun.base.Parallel;
import dev.slotrun.temporal.internal.store.ObjectStore;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Whatever is stored is written after what it refers to, so a backup reads the other way round. */
public record BackupOrder(Shared shared, Parallel.Action<String> copy) {
    private static final List<String> OF_RELEASES =
            List.of("releases", "releases-removed", "release-locks", "release-blobs");

    /** Every folder that holds what users have stored. */
    public static final List<String> FOLDERS = Stream.concat(
                    OF_RELEASES.stream(),
                    Stream.of(
                            "runs",
                            RunIndex.KEYS,
                            RunIndex.LISTS,
                            Unfinished.FOLDER,
                            Expiry.FOLDER,
                            StoreOutbox.FOLDER,
                            Sizes.FOLDER,
                            StoreTicks.FOLDER,
                            StoredState.FOLDER,
                            "artifacts",
                            "tenants"))
            .toList();

    /** The entries that only point at runs are left out: {@link Refiling} writes them anew. */
    public void handOnAll() throws IOException {
        ObjectStore store = shared.store();
        // Before the runs, or a tick could be marked whose run is missing.
        handOn(store.keysBelow(StoreTicks.FOLDER));
        Set<String> runs = new HashSet<>();
        for (String id : store.list("runs")) {
            String folder = StoreJournal.folderOf(id);
            if (store.status(folder + "/run.json").isPresent()) {
                runs.add(id);
                firstThenRest(
                        folder,
                        Stream.concat(Stream.of("journal"), LoopEntries.FOLDERS.stream())
                                .toList());
            }
        }
        // What names a run that began meanwhile is left out with it.
        for (String key : shared.runs().keys().toList()) {
            if (shared.runs().byKey(key).filter(run -> runs.contains(run.id())).isPresent()) {
                copy.on(RunIndex.KEYS + "/" + key);
            }
        }
        for (StoredState state : StoredState.all(shared).toList()) {
            state.backUp(copy);
        }
        handOn(store.keysBelow(Sizes.FOLDER).stream()
                .filter(key -> key.contains("/state-"))
                .toList());
        for (String folder : OF_RELEASES) {
            handOn(store.keysBelow(folder));
        }
        for (String name : store.list("artifacts")) {
            String key = "artifacts/" + name;
            if (store.status(key).isPresent()) {
                copy.on(key);
            } else {
                firstThenRest(key, List.of("documents"));
            }
        }
        firstThenRest("tenants", List.of("users"));
    }

    private void firstThenRest(String folder, List<String> first) throws IOException {
        for (String name : first) {
            handOn(shared.store().keysBelow(folder + "/" + name));
        }
        handOn(shared.store().keysBelow(folder).stream()
                .filter(key -> first.stream().noneMatch(name -> key.startsWith(folder + "/" + name + "/")))
                .toList());
    }

    private void handOn(List<String> keys) throws IOException {
        for (String key : keys) {
            copy.on(key);
        }
    }
}
