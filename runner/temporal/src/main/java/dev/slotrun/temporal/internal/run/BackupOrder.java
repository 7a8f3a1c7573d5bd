package dev.slotrun.temporal.internal.run;

import dev.slotrun.base.Parallel;
import dev.slotrun.temporal.internal.store.ObjectStore;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Whatever is stored is written after what it refers to, so a backup reads the other way round. */
public record BackupOrder(Shared shared, Parallel.Action<String> copy) {
    public void handOnAll() throws IOException {
        ObjectStore store = shared.store();
        Set<String> runs = new HashSet<>();
        for (String id : store.list("runs")) {
            String folder = Journal.folderOf(id);
            if (store.status(folder + "/run.json").isPresent()) {
                runs.add(id);
                firstThenRest(folder, folder + "/journal");
            }
        }
        // What names a run that began meanwhile is left out with it.
        for (String key : shared.runs().keys()) {
            if (shared.runs().byKey(key).filter(run -> runs.contains(run.id())).isPresent()) {
                copy.on("keys/" + key);
            }
        }
        for (String key : store.keysBelow("lists")) {
            if (runs.contains(RunIndex.runIdOf(key))) {
                copy.on(key);
            }
        }
        for (Unfinished pass : shared.runs().unfinished()) {
            if (runs.contains(pass.runId())) {
                copy.on(pass.key());
            }
        }
        for (String folder : List.of("releases", "releases-removed", "release-locks", "release-blobs")) {
            handOn(store.keysBelow(folder));
        }
        for (String name : store.list("artifacts")) {
            String key = "artifacts/" + name;
            if (store.status(key).isPresent()) {
                copy.on(key);
            } else {
                firstThenRest(key, key + "/documents");
            }
        }
        firstThenRest("tenants", "tenants/users");
    }

    private void firstThenRest(String folder, String first) throws IOException {
        handOn(shared.store().keysBelow(first));
        handOn(shared.store().keysBelow(folder).stream()
                .filter(key -> !key.startsWith(first + "/"))
                .toList());
    }

    private void handOn(List<String> keys) throws IOException {
        for (String key : keys) {
            copy.on(key);
        }
    }
}
