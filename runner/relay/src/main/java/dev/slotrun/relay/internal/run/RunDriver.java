package dev.slotrun.relay.internal.run;

import static dev.slotrun.relay.RelayException.Reason.CONFLICT;
import static dev.slotrun.relay.RelayException.Reason.NOT_FOUND;
import static dev.slotrun.relay.RelayException.Reason.STORAGE;
import static dev.slotrun.relay.RelayException.Reason.UNAVAILABLE;

import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import dev.slotrun.base.Disk;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Reopener;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RunListener;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.relay.RunVersions;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.internal.node.RunFiles;
import dev.slotrun.relay.internal.node.TrialRecord;
import dev.slotrun.relay.internal.plan.Trial;
import dev.slotrun.relay.internal.store.OldRuns;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.relay.spi.Attempt;
import dev.slotrun.relay.spi.PackageLocks;
import dev.slotrun.relay.spi.Relay;
import dev.slotrun.relay.spi.Releases;
import dev.slotrun.relay.spi.RunFolder;
import dev.slotrun.relay.spi.Trigger;
import java.io.Closeable;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The embedded driver: runs Relays in this process and keeps their state in a {@link RunStore}. Thread-safe. */
public final class RunDriver {

    private final RunStore store;
    private final NodeRunner nodes;
    private final StateFolders states;

    public RunDriver(RunStore store, NodeRunner nodes) {
        this.store = store;
        this.nodes = nodes;
        this.states = new StateFolders(store, nodes.reopener());
    }

    /** Records a new run, durably, and starts nothing. Its files go under {@code runs/} in the Relay's folder. */
    public StoredRun create(Relay relay, Json input, RunVersions versions, @Nullable String group, String user) {
        return create(relay, relay.manifest().id(), relay.folder(), new Given(input, versions, group), user, null)
                .orElseThrow();
    }

    /** As {@link #create}, for a service. Nothing if another process has just taken the call's key. */
    public Optional<StoredRun> accept(Relay relay, Path workspace, Trigger trigger, StoredRun.Call call) {
        return create(
                relay,
                trigger.relayId(),
                workspace,
                new Given(trigger.input(), trigger.versions(), null),
                trigger.user(),
                call);
    }

    private record Given(
            Json input, RunVersions versions, @Nullable String group) {}

    private Optional<StoredRun> create(
            Relay relay, String relayId, Path workspace, Given given, String user, StoredRun.@Nullable Call call) {
        Json input = given.input();
        nodes.requireSecrets(relay, user);
        String id = RunSummary.newId();
        Path place = call == null ? workspace : call.docs();
        try {
            RunFolder folder = call == null
                    ? StoredRun.inWorkspace(workspace, id)
                    : new RunFolder(StoredRun.servedFolder(call.docs()).resolve(id));
            if (!Disk.hasRoom(folder.root(), input.size())) {
                throw new RelayException(UNAVAILABLE, Disk.full(place));
            }
            var run = new RunStore.NewRun(
                    id,
                    relayId,
                    workspace,
                    folder,
                    input.size(),
                    user,
                    relay.plan().fingerprint(),
                    call);
            try (Closeable _ = store.claim(folder.root()).orElse(null)) {
                return create(run, given, relay.plan().trial());
            }
        } catch (IOException error) {
            if (Disk.isFull(place)) {
                throw new RelayException(UNAVAILABLE, Disk.full(place), error);
            }
            throw new RelayException(
                    STORAGE,
                    "cannot make the run's folder (%s); make %s writable".formatted(IoErrors.describe(error), place),
                    error);
        }
    }

    private Optional<StoredRun> create(RunStore.NewRun run, Given given, Trial trial) throws IOException {
        Json input = given.input();
        String group = given.group();
        RunFolder folder = run.folder();
        boolean small = input.size() <= RunStore.LARGEST_KEPT_VALUE;
        if (run.call() != null) {
            store.servedFrom(run.call().docs()).expect(folder.root());
        }
        Optional<StoredRun> made = Optional.empty();
        try {
            new RunFiles(folder).create(input);
            if (!small) {
                new RunFiles(folder).syncInput();
            }
            if (group != null) {
                new RunFiles(folder).saveGroup(group);
            }
            if (!given.versions().equals(RunVersions.NONE)) {
                new RunFiles(folder).saveVersions(given.versions());
                new RunFiles(folder).syncParents();
            }
            TrialRecord.save(trial, folder);
            made = store.create(run, small ? input : null);
            return made;
        } finally {
            if (made.isEmpty()) {
                RunFiles.remove(folder.root(), Reopener.NONE);
            }
        }
    }

    /**
     * Takes a run from its first unfinished node to its end or its next wait, on the calling thread. A cancelled run ends as stopped.
     * If the runner closes or the thread is interrupted, the run is returned as still running, as after a crash.
     *
     * @param first is done once the run is claimed and its plan is known to be the same
     * @throws RelayException if the run has completed, is being driven already, or began with another plan
     */
    public StoredRun drive(
            Relay relay, StoredRun known, Runnable first, RunListener listener, Cancellation cancellation) {
        String id = known.id();
        try (Closeable _ = store.claim(known).orElseThrow(() -> RelayException.notResumable(id, false))) {
            // Read again under the claim: its last holder may have taken the run further.
            StoredRun run =
                    store.find(id).orElseThrow(() -> new RelayException(NOT_FOUND, "run %s is gone".formatted(id)));
            if (run.status() == StoredRun.Status.COMPLETED) {
                throw RelayException.notResumable(id, true);
            }
            if (!run.fingerprint().equals(relay.plan().fingerprint())) {
                throw new RelayException(
                        CONFLICT,
                        "the plan has changed since run %s started; restore planning/plan.json and relay_output_step_id, or start a new run"
                                .formatted(id));
            }
            Relay chosen =
                    new RunFiles(run.folder()).group().map(relay::inGroup).orElse(relay);
            Drive drive = prepare(
                    chosen,
                    PackageLocks.NONE,
                    run,
                    listener,
                    Pacer.within(nodes.capacity(), cancellation),
                    cancellation);
            first.run();
            if (run.status() == StoredRun.Status.WAITING) {
                store.wake(run);
            } else if (run.status() != StoredRun.Status.RUNNING) {
                store.resume(run);
            }
            return drive.toEnd();
        } catch (IOException error) {
            throw RelayException.unreadable(known.id(), error);
        }
    }

    /**
     * As {@link #drive}, with nobody to tell: a run that cannot go on fails, and one that has ended or that another
     * process is driving is left alone.
     *
     * @throws RelayException only if the store fails, which leaves the run to be taken up again
     */
    public void driveServed(
            StoredRun known,
            Supplier<Releases.Opened> release,
            RunListener listener,
            Pacer pacer,
            Cancellation cancellation) {
        try (Closeable claim = store.claim(known).orElse(null)) {
            StoredRun run = claim == null ? null : store.find(known.id()).orElse(null);
            if (run == null || run.status() != StoredRun.Status.RUNNING) {
                return;
            }
            if (run.stopping()) {
                store.finish(run, StoredRun.Status.STOPPED, null);
                return;
            }
            Drive drive = null;
            Releases.Opened opened = null;
            try {
                opened = release.get();
                drive = prepare(
                        opened.relay().forFunction(run.served().function()),
                        opened.locks(),
                        OldRuns.requireMoved(store, run),
                        listener,
                        pacer,
                        cancellation);
                drive.toEnd();
            } catch (RelayException refused) {
                if (drive != null && refused.reason() != RelayException.Reason.OVER_QUOTA) {
                    throw refused;
                }
                store.finish(run, StoredRun.Status.FAILED, refused.getMessage());
            } catch (RuntimeException | Error fault) {
                // Left unfinished, it would be taken up again and again.
                System.getLogger("dev.slotrun").log(Level.ERROR, "run " + run.id() + " met a fault", fault);
                String message = "Slotrun itself failed: " + fault;
                store.finish(
                        run,
                        StoredRun.Status.FAILED,
                        opened == null ? message : nodes.mask(opened.relay(), run.user(), message));
            }
        } catch (IOException error) {
            throw RelayException.unreadable(known.id(), error);
        }
    }

    private Drive prepare(
            Relay relay,
            PackageLocks locks,
            StoredRun run,
            RunListener listener,
            Pacer pacer,
            Cancellation cancellation) {
        nodes.requireSecrets(relay, run.user());
        var context = new Attempt.Run(
                relay,
                locks,
                run.folder(),
                run.user(),
                OldRuns.formerFolder(run).orElse(null));
        var drive = new Drive(store, nodes, states, run, context, listener, pacer, cancellation);
        try {
            drive.prepare();
            return drive;
        } catch (IOException error) {
            throw RelayException.unreadable(run.id(), error);
        }
    }
}
