package dev.slotrun.temporal.internal.run;

import dev.slotrun.temporal.internal.store.Documents;
import dev.slotrun.temporal.internal.store.ObjectStore;
import java.util.HashMap;
import java.util.Map;

/** What each user's runs and state take, as the names of empty entries: {@code sizes/OWNER/THING.BYTES}. A listing adds them up. */
public final class Sizes {
    static final String FOLDER = "sizes";

    private final ObjectStore store;
    private final Recent<String, Long> totals = new Recent<>();

    Sizes(ObjectStore store) {
        this.store = store;
    }

    /** It may be a moment old. */
    public long of(String user) {
        return totals.get(user, () -> {
            Map<String, Long> largest = new HashMap<>();
            store.list(folderOf(user))
                    .forEach(name -> largest.merge(
                            name.substring(0, name.indexOf('.')),
                            Long.parseLong(name.substring(name.indexOf('.') + 1)),
                            Math::max));
            return largest.values().stream().mapToLong(Long::longValue).sum();
        });
    }

    /** For a thing that has no entry yet. Its name has no dot. */
    public void add(String user, String thing, long bytes) {
        store.mark(folderOf(user) + "/" + thing + "." + bytes);
    }

    /** With 0, it has no entry afterwards. */
    void set(String user, String thing, long bytes) {
        if (bytes > 0) {
            add(user, thing, bytes);
        }
        store.names(folderOf(user), thing + ".", 4)
                .takeWhile(name -> name.startsWith(thing + "."))
                .filter(name -> bytes == 0 || !name.equals(thing + "." + bytes))
                .forEach(name -> store.delete(folderOf(user) + "/" + name));
        totals.forget(user);
    }

    public void deleteAllOf(String user) {
        store.deleteBelow(folderOf(user));
    }

    private static String folderOf(String user) {
        return FOLDER + "/" + Documents.nameOf(user);
    }
}
