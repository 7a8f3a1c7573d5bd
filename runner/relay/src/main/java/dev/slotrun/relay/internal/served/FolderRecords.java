package dev.slotrun.relay.internal.served;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Freed;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Parallel;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.Records;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.internal.node.RunFiles;
import dev.slotrun.relay.internal.release.Shelves;
import dev.slotrun.relay.internal.run.StateFolders;
import dev.slotrun.relay.internal.store.OldRuns;
import dev.slotrun.relay.internal.store.Relocation;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.ServedRuns;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.relay.spi.ArtifactNeeds;
import dev.slotrun.relay.spi.Relay;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.io.function.Uncheck;

/** The embedded driver's runs and releases for one docs folder. Closing it closes the store. */
public final class FolderRecords implements Records {
    private static final int BATCH = 200;

    private final RunStore store;
    private final Path docs;
    private final ServedRuns runs;
    private final Shelves shelves;
    private final Reopener reopener;

    public FolderRecords(RunStore store, Path docs, Reopener reopener) {
        this.store = store;
        this.docs = docs;
        this.runs = store.servedFrom(docs);
        this.shelves = new Shelves(docs);
        this.reopener = reopener;
    }

    @Override
    public void requireSettled() throws IOException {
        List<Path> former = store.relocation().formerPlacesOf(docs);
        if (!former.isEmpty()) {
            throw new RelayException(
                    RelayException.Reason.CONFLICT,
                    "the runs in %s are still recorded as those of %s; start the service on the new folder once"
                            .formatted(docs, former.getFirst()));
        }
    }

    @Override
    public long bytesOf(String user) {
        return runs.sizeOf(user);
    }

    @Override
    public long unfinishedOf(String user) {
        return runs.countGoingOf(user);
    }

    @Override
    public boolean hasRunsOf(String user) {
        return !runs.of(user, 0, 1).isEmpty() || runs.sizeOf(user) > 0;
    }

    @Override
    public Map<ArtifactRef, String> artifactNeeds(String user, boolean ofEndedRunsToo) throws IOException {
        var needs = new ArtifactNeeds();
        Map<Path, Optional<Relay>> relays = new HashMap<>();
        Stream<StoredRun> open = Stream.of(StoredRun.Status.values())
                .filter(status -> status == StoredRun.Status.RUNNING
                        || status == StoredRun.Status.WAITING
                        || (ofEndedRunsToo && status != StoredRun.Status.COMPLETED))
                .flatMap(status -> runs.withStatus(user, status));
        try {
            open.forEach(run -> relays.computeIfAbsent(releaseOf(run), Shelves::load)
                    .ifPresent(relay -> needs.add(
                            run.id(),
                            run.finishedAt() != null,
                            relay,
                            store.attempts(run).finishedNodes(),
                            Uncheck.get(run.folder()::versions))));
        } catch (UncheckedIOException error) {
            throw Objects.requireNonNull(error.getCause());
        }
        return needs.all();
    }

    @Override
    public Deleted deleteRunsOf(String user) throws IOException {
        return store.erasing(() -> stopAndDrop(user));
    }

    private Deleted stopAndDrop(String user) throws IOException {
        runs.withStatus(user, StoredRun.Status.WAITING).forEach(store::askToStop);
        for (StoredRun run : runs.withStatus(user, StoredRun.Status.RUNNING).toList()) {
            store.askToStop(run);
            try (Closeable claim = store.claim(run).orElse(null)) {
                if (claim != null) {
                    store.finish(run, StoredRun.Status.STOPPED, null);
                }
            }
        }
        int deleted = 0;
        int left = 0;
        for (var batch = runs.of(user, 0, BATCH);
                !batch.isEmpty();
                batch = runs.of(user, batch.getLast().number(), BATCH)) {
            List<StoredRun> ended =
                    batch.stream().filter(run -> run.finishedAt() != null).toList();
            delete(ended);
            deleted += ended.size();
            left += batch.size() - ended.size();
        }
        if (left == 0) {
            new StateFolders(store, reopener).removeAllOf(docs, user);
        }
        runs.forgetUsageOf(user);
        return new Deleted(deleted, left);
    }

    /** One that has been resumed since it was read stays. */
    void delete(List<StoredRun> ended) {
        runs.drop(ended);
        ended.stream().filter(run -> runs.isLeftover(run.folder().root())).forEach(run -> {
            OldRuns.removeLink(run);
            removeLeftover(run.folder().root());
        });
    }

    @Override
    public List<Path> forEachStateFolder(Parallel.Action<Path> action) throws IOException {
        return new StateFolders(store, reopener).forEachAtRest(docs, action);
    }

    /** One that cannot be removed now is tried again by a service's next sweep. */
    void removeLeftover(Path folder) {
        try (Closeable claim = store.claim(folder).orElse(null)) {
            // Asked again under the claim: it may have been a new run's folder, which has its run by now.
            if (claim != null && runs.isLeftover(folder)) {
                RunFiles.remove(folder, reopener);
                runs.removed(folder);
            }
        } catch (IOException error) {
            EmbeddedRuns.LOG.log(Level.WARNING, "cannot remove an old run: " + IoErrors.describe(error));
        }
    }

    @Override
    public Freeing freeReleases(Freed.Terms terms) throws IOException {
        List<StoredRun> newest = runs.newestOfEachRelease(0);
        long seen = newest.stream().mapToLong(StoredRun::number).max().orElse(0);
        Set<Path> used = newest.stream().map(this::releaseOf).collect(Collectors.toSet());
        Optional<Path> stranger = runOfAnotherStore();
        stranger.ifPresent(run -> EmbeddedRuns.LOG.log(
                Level.WARNING,
                "the releases of %s all stay, since this state folder does not know the run %s; pass its service's --state-dir, or remove such folders"
                        .formatted(docs, run)));
        return shelves.free(terms, (copy, removal) -> {
            try (Closeable claim = stranger.isPresent() || used.contains(copy)
                    ? null
                    : store.claimRelease(copy).orElse(null)) {
                if (claim == null
                        || runs.newestOfEachRelease(seen).stream()
                                .map(this::releaseOf)
                                .anyMatch(copy::equals)) {
                    return false;
                }
                removal.run();
                return true;
            }
        });
    }

    @TrustedPaths(LOOKS)
    private Optional<Path> runOfAnotherStore() throws IOException {
        Path served = StoredRun.servedFolder(docs);
        try (Descriptor folder = Descriptor.openFolder(served)) {
            return Relocation.idsIn(folder).stream()
                    .map(served::resolve)
                    .filter(run -> !runs.accountsFor(run) && Files.exists(run, NOFOLLOW_LINKS))
                    .findFirst();
        } catch (NoSuchFileException none) {
            return Optional.empty();
        }
    }

    private Path releaseOf(StoredRun run) {
        return shelves.copyOf(
                String.valueOf(run.workspace().getFileName()), run.served().version());
    }

    @Override
    public void close() {
        store.close();
    }
}
