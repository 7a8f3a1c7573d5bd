package dev.slotrun.relay.internal.served;

import dev.slotrun.Cancellation;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Disk;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Reopener;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RunVersions;
import dev.slotrun.relay.ServiceSettings;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.internal.node.RunFiles;
import dev.slotrun.relay.internal.run.RunSizes;
import dev.slotrun.relay.internal.store.Attempts;
import dev.slotrun.relay.internal.store.OldRuns;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.ServedRuns;
import dev.slotrun.relay.internal.store.StateSizes;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.relay.spi.RunFolder;
import dev.slotrun.tenants.Meter;
import dev.slotrun.tenants.Usage;
import java.io.Closeable;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Removes ended runs that are too old. Until then each keeps its record, its key, its input and its result. A user whose
 * runs take too much disk loses the other files of the oldest, and if that is not enough, can start no more.
 */
final class Retention {
    /** A run's caller gets this long to fetch its files, unless the disk is full or the user has twice the quota. */
    private static final Duration GRACE = Duration.ofMinutes(1);

    private static final int BATCH = 200;

    private final RunStore store;
    private final ServedRuns runs;
    private final Reopener reopener;
    private final Usage usage;
    private final RunSizes measure;
    private final FolderRecords records;
    private final ServiceSettings settings;
    private final Cancellation closing;
    private final long quota;

    Retention(RunStore store, Reopener reopener, Usage usage, ServiceSettings settings, Cancellation closing) {
        this.store = store;
        this.runs = store.servedFrom(settings.docs());
        this.reopener = reopener;
        this.usage = usage;
        this.measure = new RunSizes(store, reopener, usage);
        this.records = new FolderRecords(store, settings.docs(), reopener);
        this.settings = settings;
        this.closing = closing;
        this.quota = settings.keepBytes();
    }

    void requireRoomForNewRun(String user) {
        requireWithin(quota, user);
        Optional<Path> crowded = crowdedFor(user);
        if (crowded.isPresent()) {
            throw new RelayException(
                    RelayException.Reason.UNAVAILABLE,
                    Disk.isFull(crowded.get())
                            ? Disk.full(crowded.get())
                            : "the disk that holds %s is nearly full, and the rest is kept for users whose runs take less; free some space"
                                    .formatted(crowded.get()));
        }
    }

    /** A folder whose disk has room only for users who hold less. Quotas alone let several fill it together. */
    Optional<Path> crowdedFor(String user) {
        return Stream.of(StoredRun.servedFolder(settings.docs()), settings.stateDir())
                .filter(folder -> !Disk.under(folder).mayRun(() -> runs.sizeOf(user)))
                .findFirst();
    }

    /** A backlog that was accepted while there was room must not go on to fill the disk. */
    void requireRoomForQueuedRun(String user) {
        requireWithin(2 * quota, user);
    }

    private void requireWithin(long bytes, String user) {
        long taken = runs.sizeOf(user);
        if (taken >= StateSizes.UNMEASURABLE) {
            throw new RelayException(
                    RelayException.Reason.OVER_QUOTA,
                    "a state of user '%s' has over %d files or %d levels of folders, the limit; clear it with DELETE /api/relays/{id}/state"
                            .formatted(user, RunFiles.LIMITS.entries(), RunFiles.LIMITS.depth()));
        }
        if (taken > bytes && toTrim(user, 1).isEmpty()) {
            throw new RelayException(
                    RelayException.Reason.OVER_QUOTA,
                    "the runs of user '%s' take %d MiB of disk, over the %d MiB of --keep-runs-size; wait until some are freed, delete some or their state, or raise it"
                            .formatted(user, Math.ceilDiv(taken, 1 << 20), quota >> 20));
        }
    }

    /** Cheap when there is nothing to do, so that it can follow each run's end closely. */
    void charge() {
        batches(() -> runs.unmeasured(BATCH)).forEach(batch -> {
            batch.stream()
                    .filter(run -> run.status() == StoredRun.Status.COMPLETED)
                    .forEach(OldRuns::removeLink);
            Map<StoredRun, Long> sizes = batch.stream().collect(Collectors.toMap(run -> run, this::sizeOf));
            runs.setSizes(sizes);
            sizes.forEach((run, bytes) -> usage.add(run.user(), Meter.BYTES, bytes - store.chargeOf(run)));
        });
        for (String user : runs.usersAbove(quota)) {
            for (StoredRun run : toTrim(user, 10 * BATCH)) {
                if (closing.isCancelled() || measuredSizeOf(user) <= quota) {
                    break;
                }
                trim(run);
            }
        }
    }

    void sweep() {
        Instant oldest = Instant.now().minus(settings.keepFor());
        batches(() -> runs.endedBefore(oldest, BATCH)).forEach(batch -> {
            batch.forEach(OldRuns::removeLink);
            runs.drop(batch);
        });
        runs.leftovers().stream().takeWhile(_ -> !closing.isCancelled()).forEach(records::removeLeftover);
    }

    /** Each is read once the one before has been dealt with, so the store is never held for long. */
    private Stream<List<StoredRun>> batches(Supplier<List<StoredRun>> next) {
        return Stream.generate(next).takeWhile(batch -> !batch.isEmpty() && !closing.isCancelled());
    }

    /** No file is removed on a guess. */
    private long measuredSizeOf(String user) {
        return runs.sizeOf(user) % StateSizes.UNMEASURABLE;
    }

    /** While one run is too large by itself, trimming others would gain nothing. */
    private List<StoredRun> toTrim(String user, int limit) {
        List<StoredRun> huge = runs.untrimmedAbove(user, quota, limit);
        boolean urgent = measuredSizeOf(user) > 2 * quota || Disk.isFull(settings.docs());
        Instant due = urgent ? Instant.MAX : Instant.now().minus(GRACE);
        return (huge.isEmpty() ? runs.untrimmed(user, limit) : huge)
                .stream()
                        .filter(run ->
                                run.finishedAt() != null && run.finishedAt().isBefore(due))
                        .toList();
    }

    private void trim(StoredRun run) {
        try (Closeable claim = store.claim(run).orElse(null)) {
            // Under the claim nobody drives it, so if it has not been resumed by now, no node is using these files.
            if (claim != null && store.find(run.id()).filter(run::equals).isPresent()) {
                try {
                    for (Path spare : spareFiles(run)) {
                        RunFiles.remove(spare, reopener);
                    }
                } finally {
                    runs.setTrimmed(run);
                    runs.setSizes(Map.of(run, sizeOf(run)));
                }
            }
        } catch (IOException error) {
            EmbeddedRuns.LOG.log(Level.WARNING, "cannot trim a run: " + IoErrors.describe(error));
        }
    }

    /** A run that can be resumed still needs what its finished nodes and items left. */
    private List<Path> spareFiles(StoredRun run) throws IOException {
        RunFolder folder = run.folder();
        Attempts attempts = store.attempts(run);
        Set<String> kept = new HashSet<>(attempts.finishedNodes());
        kept.addAll(attempts.loops());
        List<Path> spare = new ArrayList<>(List.of(folder.logs()));
        if (run.status() == StoredRun.Status.COMPLETED) {
            String output = attempts.atNodes().getLast().step().node();
            if (store.input(run).isPresent()
                    && attempts.result(StepId.of(output)).isPresent()
                    && folder.versions().equals(RunVersions.NONE)) {
                return List.of(folder.root());
            }
            kept = Set.of(output);
            spare.addAll(entries(folder.nodeFolder(output), Set.of(RunFolder.RESULT_FILE)));
        }
        spare.addAll(entries(folder.execution(), kept));
        return spare;
    }

    private static List<Path> entries(Path folder, Set<String> except) throws IOException {
        try (Descriptor opened = Descriptor.openFolder(folder)) {
            return opened.names((int) RunFiles.LIMITS.entries()).stream()
                    .filter(name -> !except.contains(name))
                    .map(folder::resolve)
                    .toList();
        } catch (NoSuchFileException absent) {
            return List.of();
        }
    }

    private long sizeOf(StoredRun run) {
        return measure.of(run, quota);
    }
}
