package dev.slotrun.relay;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.base.Freed;
import dev.slotrun.base.Parallel;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.internal.served.FolderRecords;
import dev.slotrun.relay.internal.store.RunStore;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The stored runs and releases of a driver, for whoever measures or frees them: its service, or a command beside it. */
public interface Records extends AutoCloseable {
    /** Those of the embedded driver. {@code docs} has no link in it. */
    static Records inFolders(Path stateDir, Path docs, Reopener reopener) {
        return new FolderRecords(RunStore.open(stateDir), docs, reopener);
    }

    /**
     * For a state folder that was restored: its runs lie in {@code docs} now. Whatever else lies among them began after
     * the backup, and is to be removed.
     */
    static void relocate(Path stateDir, Path formerDocs, Path docs) throws IOException {
        try (RunStore store = RunStore.open(stateDir)) {
            store.relocation().afterRestore(formerDocs, docs);
        }
    }

    /** Whether a service has stored runs in this state folder. */
    @TrustedPaths(TrustedPaths.Reason.LOOKS)
    static boolean areServedFrom(Path stateDir) {
        if (!Files.exists(stateDir.resolve("relays"))) {
            return false;
        }
        try (RunStore store = RunStore.open(stateDir)) {
            return !store.relocation().docsFolders().isEmpty();
        }
    }

    /** Refuses while runs that were moved here are still recorded at their old place. Only a service takes them over. */
    default void requireSettled() throws IOException {}

    /** Hands on each lasting folder below the docs folder, once no node has it, and keeps nodes from it meanwhile. Returns those that stayed in use. */
    default List<Path> forEachStateFolder(Parallel.Action<Path> action) throws IOException {
        return List.of();
    }

    /** What the user's runs and lasting folders take. */
    long bytesOf(String user);

    /** Those that wait for an answer do not count. */
    long unfinishedOf(String user);

    boolean hasRunsOf(String user);

    /** The loads that the user's runs may still make, each with which run that is and what to do about it. */
    Map<ArtifactRef, String> artifactNeeds(String user, boolean ofEndedRunsToo) throws IOException;

    /** Deletes the user's runs with their idempotency keys and their state, but for those that a process is still driving. */
    Deleted deleteRunsOf(String user) throws IOException;

    /** Removes each release that is not active and has no stored run. */
    Freeing freeReleases(Freed.Terms terms) throws IOException;

    @Override
    void close();

    record Deleted(int runs, int left) {}

    /**
     * What was removed, and what the other releases need of the package cache.
     *
     * @param keptAnOldOne whether one of those is {@linkplain Release#isOld older than locks}
     */
    record Freeing(List<Freed> freed, Set<String> locks, boolean keptAnOldOne) {}
}
