package dev.slotrun.temporal.internal.run;

import dev.slotrun.temporal.internal.store.Blobs;
import dev.slotrun.temporal.internal.store.Documents;
import dev.slotrun.temporal.internal.store.ObjectStore;
import java.nio.file.Path;

/** What the machines share, as one process sees it. */
public record Shared(
        ObjectStore store, Documents documents, Blobs blobs, RunIndex runs, ReleaseIndex releases, Sizes sizes) {
    private static final long CACHE_BYTES = 2L << 30;

    /** {@code local} holds this process's copies. Nothing is lost with it. */
    public static Shared in(ObjectStore store, Path local) {
        var documents = new Documents(store);
        var blobs = new Blobs(store, local.resolve("blobs"), CACHE_BYTES);
        var releases = new ReleaseIndex(store, documents, blobs, local.resolve("releases"));
        return new Shared(store, documents, blobs, new RunIndex(store, documents), releases, new Sizes(store));
    }
}
