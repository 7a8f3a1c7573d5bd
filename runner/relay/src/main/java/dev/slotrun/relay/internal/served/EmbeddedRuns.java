package dev.slotrun.relay.internal.served;

import static dev.slotrun.relay.RelayException.Reason.NOT_FOUND;
import static dev.slotrun.relay.RelayException.Reason.UNAVAILABLE;

import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import dev.slotrun.base.Chore;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Disk;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.MaxRuns;
import dev.slotrun.relay.Records;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RunState;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.relay.RunSummary.Status;
import dev.slotrun.relay.ServiceSettings;
import dev.slotrun.relay.Value;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.internal.release.FolderReleases;
import dev.slotrun.relay.internal.run.RunDriver;
import dev.slotrun.relay.internal.store.OldRuns;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.ServedRuns;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.relay.spi.Driver;
import dev.slotrun.relay.spi.Releases;
import dev.slotrun.relay.spi.Trigger;
import dev.slotrun.spi.Pause;
import java.io.Closeable;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Runs in this process. Unfinished runs go on by themselves from the moment that it is started. */
public final class EmbeddedRuns implements Driver {
    static final System.Logger LOG = System.getLogger("dev.slotrun");

    private static final Pattern CURSOR = Pattern.compile("[0-9]{1,18}");
    private static final Duration ADOPT_EVERY = Duration.ofSeconds(3);
    private static final Duration CHARGE_EVERY = Duration.ofSeconds(1);
    private static final Duration SWEEP_EVERY = Duration.ofMinutes(1);

    /** How often to look at a run that another process drives. */
    private static final Duration POLL = Duration.ofMillis(200);

    private final ServiceSettings settings;
    private final FolderReleases releases;
    private final RunStore store;
    private final ServedRuns served;
    private final NodeRunner nodes;
    private final RunDriver driver;
    private final Drivers drivers;
    private final Retention retention;
    private final Records records;
    private final Object accepting = new Object();
    private final List<Chore> chores = new ArrayList<>();
    private volatile Instant drainedBy = Instant.MIN;

    public EmbeddedRuns(ServiceSettings settings, FolderReleases releases, NodeRunner nodes) {
        this.settings = settings;
        this.releases = releases;
        this.nodes = nodes;
        store = RunStore.open(settings.stateDir());
        served = store.servedFrom(settings.docs());
        driver = new RunDriver(store, nodes);
        Cancellation draining = new Cancellation();
        retention = new Retention(store, nodes.reopener(), nodes.tenants().usage(), settings, draining);
        records = new FolderRecords(store, settings.docs(), nodes.reopener());
        drivers = new Drivers(
                store,
                served,
                driver,
                this::releaseOf,
                LiveRun.Turns.of(nodes.capacity(), nodes.tenants().standing(), retention, draining));
    }

    /** Starts recovery and retention. */
    public void start() {
        try (Descriptor docs = Descriptor.openFolder(settings.docs())) {
            store.relocation().follow(settings.docs());
            // Before any command runs: only a folder that exists can be hidden from one.
            docs.makeFolder(
                            StoredRun.servedFolder(settings.docs())
                                    .getFileName()
                                    .toString(),
                            0700)
                    .close();
        } catch (IOException error) {
            LOG.log(Level.WARNING, "Relays cannot run until their runs have a folder: " + IoErrors.describe(error));
        }
        OldRuns.mend(store, settings.docs());
        OldRuns.mend(store, null);
        drivers.adopt();
        chores.add(Chore.start("recovery", ADOPT_EVERY, drivers::adopt));
        chores.add(Chore.start("disk use", CHARGE_EVERY, () -> {
            store.keepReserve();
            retention.charge();
        }));
        chores.add(
                Chore.start("retention", Collections.min(List.of(SWEEP_EVERY, settings.keepFor())), retention::sweep));
    }

    @Override
    public Accepted trigger(Trigger trigger, Releases.Opened release) {
        // The store takes one write at a time anyway. Between processes, its index on the key decides.
        synchronized (accepting) {
            Optional<RunSummary> earlier = earlier(trigger);
            if (earlier.isPresent()) {
                return new Accepted(earlier.get(), true);
            }
            requireRoom(trigger.user());
            retention.requireRoomForNewRun(trigger.user());
            if (Disk.isFull(settings.stateDir())) {
                throw new RelayException(UNAVAILABLE, Disk.full(settings.stateDir()));
            }
            var call = new StoredRun.Call(
                    settings.docs(), release.release().version(), trigger.function(), trigger.key(), trigger.digest());
            Path workspace = settings.docs().resolve(release.release().workspace());
            Optional<StoredRun> run = accept(release, workspace, trigger, call);
            run.ifPresent(made -> drivers.start(made, release));
            return run.map(made -> new Accepted(summary(made), false))
                    .orElseGet(() -> new Accepted(earlier(trigger).orElseThrow(), true));
        }
    }

    @TrustedPaths(TrustedPaths.Reason.LOOKS)
    private Optional<StoredRun> accept(Releases.Opened release, Path workspace, Trigger trigger, StoredRun.Call call) {
        try (Closeable _ = store.keepRelease(release.relay().folder())) {
            if (!Files.exists(release.relay().folder())) {
                throw RelayException.removed(call.version());
            }
            return driver.accept(release.relay(), workspace, trigger, call);
        } catch (IOException error) {
            throw new RelayException(
                    RelayException.Reason.STORAGE, "cannot record the run: " + IoErrors.describe(error), error);
        }
    }

    @Override
    public void dismiss(String user) {
        served.unfinishedOf(user).forEach(run -> stop(run));
    }

    @Override
    public Records records() {
        return records;
    }

    @Override
    public Optional<RunSummary> earlier(Trigger trigger) {
        Optional<StoredRun> run = served.withKey(trigger.relayId(), trigger.user(), trigger.key());
        run.ifPresent(made -> trigger.requireRepeatOf(made.id(), made.served().digest()));
        return run.map(this::summary);
    }

    @Override
    public Optional<RunState> find(String relayId, String runId) {
        return store.atOneMoment(
                () -> served.find(relayId, runId).map(run -> new RunState(summary(run), store.attempts(run))));
    }

    @Override
    public RunState awaitEnd(RunSummary run, Duration limit, Cancellation caller) {
        long deadline = System.nanoTime() + limit.toNanos();
        while (true) {
            LiveRun mine = drivers.of(run.id());
            if (mine != null) {
                mine.awaitRelease(Duration.ofNanos(deadline - System.nanoTime()), caller);
            }
            RunState state = state(run);
            Duration left = Duration.ofNanos(deadline - System.nanoTime());
            if (state.summary().status().isTerminal() || !left.isPositive() || caller.isCancelled()) {
                return state;
            }
            Pause.sleep(Collections.min(List.of(left, POLL)), caller);
        }
    }

    @Override
    public RunState awaitChange(RunState seen, Duration limit) {
        LiveRun mine = drivers.of(seen.summary().id());
        Cancellation change = mine == null ? new Cancellation() : mine.nextChange();
        RunState now = state(seen.summary());
        if (!now.equals(seen)) {
            return now;
        }
        Pause.sleep(mine == null ? Collections.min(List.of(limit, POLL)) : limit, change);
        return state(seen.summary());
    }

    @Override
    public Page list(Query query) {
        long before = query.cursorLike(CURSOR).map(Long::parseLong).orElse(Long.MAX_VALUE);
        List<StoredRun> found = served.page(query.relayId(), query.user(), before, query.limit() + 1);
        return new Page(
                found.stream().limit(query.limit()).map(this::summary).toList(),
                found.size() > query.limit()
                        ? Long.toString(found.get(query.limit() - 1).number())
                        : null);
    }

    @Override
    public void stop(RunSummary run) {
        stop(stored(run));
    }

    private void stop(StoredRun run) {
        try {
            served.askToStop(run);
        } finally {
            // Even if that cannot be recorded: this may be the node that is filling the disk.
            LiveRun mine = drivers.of(run.id());
            if (mine != null) {
                mine.stop.cancel();
            }
        }
    }

    @Override
    public void resume(RunSummary summary) {
        StoredRun run = stored(summary);
        if (run.status() == StoredRun.Status.FAILED || run.status() == StoredRun.Status.STOPPED) {
            Releases.Opened release = releaseOf(run);
            nodes.requireSecrets(release.relay(), run.user());
            var _ = OldRuns.requireMoved(store, run);
            LiveRun last = drivers.of(run.id());
            if (last != null) {
                // Its thread has recorded the end, and is about to let go.
                Pause.sleep(POLL, last.released);
            }
            synchronized (accepting) {
                requireRoom(run.user());
                if (store.resume(run)) {
                    drivers.start(run, release);
                    return;
                }
            }
        }
        throw RelayException.notResumable(run.id(), run.status() == StoredRun.Status.COMPLETED);
    }

    @Override
    public Value input(RunSummary summary) {
        StoredRun run = stored(summary);
        return store.input(run)
                .map(Value::of)
                .orElseGet(() -> read(run, () -> run.folder().input()));
    }

    @Override
    public Optional<Value> output(RunSummary summary, String nodeId) {
        StoredRun run = stored(summary);
        return store.result(run, nodeId)
                .map(Value::of)
                .or(() -> read(run, () -> run.folder().output(nodeId)));
    }

    @Override
    public Optional<Json> prompt(RunSummary run, String nodeId, int attempt) {
        return store.prompt(stored(run), nodeId, attempt);
    }

    @Override
    public byte[] log(RunSummary summary, String nodeId, int attempt, long offset, int limit) {
        StoredRun run = stored(summary);
        return read(run, () -> run.folder().log(nodeId, attempt, offset, limit));
    }

    @Override
    public List<String> problems() {
        return Stream.of(settings.docs(), settings.stateDir())
                .filter(Disk::isFull)
                .map(Disk::full)
                .toList();
    }

    @Override
    public void startDraining() {
        drainedBy = Instant.now().plus(settings.drainTime());
        drivers.draining().cancel();
    }

    /** What has not finished by the end of the drain time goes on at the next start. */
    @Override
    public void close() {
        drivers.draining().cancel();
        chores.forEach(Chore::close);
        try {
            Instant now = Instant.now();
            drivers.awaitNodes(Duration.between(now, Collections.max(List.of(drainedBy, now.plusSeconds(1)))));
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        } finally {
            store.close();
        }
    }

    private void requireRoom(String user) {
        MaxRuns.requireWithin(nodes.tenants().standing().quotaOf(user), user, () -> records.unfinishedOf(user));
        settings.maxRuns().requireRoom(drivers.count(), user, () -> drivers.count(user));
    }

    private Releases.Opened releaseOf(StoredRun run) {
        return releases.openByFolder(
                String.valueOf(run.workspace().getFileName()), run.served().version());
    }

    private RunState state(RunSummary run) {
        return find(run.relayId(), run.id()).orElseThrow(() -> gone(run));
    }

    private StoredRun stored(RunSummary run) {
        return served.find(run.relayId(), run.id()).orElseThrow(() -> gone(run));
    }

    private static RelayException gone(RunSummary run) {
        return new RelayException(NOT_FOUND, "run %s has been removed by retention".formatted(run.id()));
    }

    private RunSummary summary(StoredRun run) {
        LiveRun mine = drivers.of(run.id());
        Status status = switch (run.status()) {
            case RUNNING -> mine == null ? Status.WORKFLOW_RUNNING : mine.status();
            case COMPLETED -> Status.COMPLETED;
            case FAILED -> Status.FAILED;
            case STOPPED -> Status.STOPPED;
        };
        return new RunSummary(
                run.relayId(),
                run.id(),
                run.user(),
                run.served().function(),
                run.served().version(),
                status,
                settings.docs().relativize(run.folder().root()).toString(),
                run.startedAt(),
                run.finishedAt(),
                run.error());
    }

    private interface FileReading<T> {
        T read() throws IOException;
    }

    private static <T> T read(StoredRun run, FileReading<T> reading) {
        try {
            return reading.read();
        } catch (IOException error) {
            throw RelayException.unreadable(run.id(), error);
        }
    }
}
