package dev.slotrun.relay;

import static dev.slotrun.relay.RelayException.Reason.CONFLICT;
import static dev.slotrun.relay.RelayException.Reason.INVALID;
import static dev.slotrun.relay.RelayException.Reason.NOT_FOUND;
import static dev.slotrun.relay.RelayException.Reason.STORAGE;

import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import dev.slotrun.relay.internal.node.Attempt;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.internal.node.RunFolder;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.relay.service.Trigger;
import dev.slotrun.staging.Reopener;
import dev.slotrun.staging.Trees;
import java.io.Closeable;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The embedded driver: runs Relays in this process and keeps their state in a {@link RunStore}. Thread-safe. */
public final class RunDriver {
    private static final DateTimeFormatter ID_TIME =
            DateTimeFormatter.ofPattern("yyyyMMdd-HHmmss-").withZone(ZoneOffset.UTC);

    private final RunStore store;
    private final NodeRunner nodes;

    public RunDriver(RunStore store, NodeRunner nodes) {
        this.store = store;
        this.nodes = nodes;
    }

    /** An id for a run of any driver. */
    public static String newId() {
        return ID_TIME.format(Instant.now())
                + HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong(), 10);
    }

    /** Records a new run, durably, and starts nothing. Its files go under {@code runs/} in the workspace. */
    public StoredRun create(Relay relay, Path workspace, Json input, String user) {
        return create(relay, relay.manifest().id(), workspace, input, user, null)
                .orElseThrow();
    }

    /** As {@link #create}, for a service. Nothing if another process has just taken the call's key. */
    public Optional<StoredRun> accept(Relay relay, Path workspace, Trigger trigger, StoredRun.Call call) {
        return create(relay, trigger.relayId(), workspace, trigger.input(), trigger.user(), call);
    }

    private Optional<StoredRun> create(
            Relay relay, String relayId, Path workspace, Json input, String user, StoredRun.@Nullable Call call) {
        requireSecrets(relay);
        String id = newId();
        boolean small = input.size() <= RunStore.LARGEST_KEPT_VALUE;
        try {
            // A script's grants are never resolved through a link, so the run's paths have none.
            Path real = workspace.toRealPath();
            RunFolder folder = StoredRun.folder(real, id);
            Optional<StoredRun> run = Optional.empty();
            try {
                folder.create(input);
                if (!small) {
                    folder.syncInput();
                }
                var made = new RunStore.NewRun(
                        id, relayId, real, user, relay.plan().fingerprint(), call);
                run = store.create(made, small ? input : null);
                return run;
            } finally {
                if (run.isEmpty()) {
                    Trees.remove(folder.root(), Reopener.NONE);
                }
            }
        } catch (IOException error) {
            throw new RelayException(
                    STORAGE, "cannot make the run's folder (%s); make %s writable".formatted(error, workspace), error);
        }
    }

    /**
     * Takes a run from its first unfinished node to its end, on the calling thread. A cancelled run ends as stopped.
     * If the runner closes or the thread is interrupted, the run is returned as still running, as after a crash.
     *
     * @throws RelayException if the run has completed, is being driven already, or began with another plan
     */
    public StoredRun drive(Relay relay, StoredRun known, RunListener listener, Cancellation cancellation) {
        String id = known.id();
        try (Closeable _ = store.claim(known)
                .orElseThrow(() ->
                        new RelayException(CONFLICT, "run %s is still going; wait for it, or stop it".formatted(id)))) {
            // Read again under the claim: its last holder may have taken the run further.
            StoredRun run =
                    store.find(id).orElseThrow(() -> new RelayException(NOT_FOUND, "run %s is gone".formatted(id)));
            if (run.status() == StoredRun.Status.COMPLETED) {
                throw new RelayException(CONFLICT, "run %s has completed; start a new run".formatted(id));
            }
            if (!run.fingerprint().equals(relay.plan().fingerprint())) {
                throw new RelayException(
                        CONFLICT,
                        "the plan has changed since run %s started; restore planning/plan.json and relay_output_step_id, or start a new run"
                                .formatted(id));
            }
            Drive drive = prepare(relay, run, listener, cancellation);
            if (run.status() != StoredRun.Status.RUNNING) {
                store.resume(run);
            }
            return drive.toEnd();
        } catch (IOException error) {
            throw unreadable(known, error);
        }
    }

    /**
     * As {@link #drive}, with nobody to tell: a run that cannot go on fails, and one that has ended or that another
     * process is driving is left alone.
     *
     * @throws RelayException only if the store fails, which leaves the run to be taken up again
     */
    public void driveServed(StoredRun known, Supplier<Relay> release, RunListener listener, Cancellation cancellation) {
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
            try {
                drive = prepare(release.get(), run, listener, cancellation);
                drive.toEnd();
            } catch (RelayException refused) {
                if (drive != null) {
                    throw refused;
                }
                store.finish(run, StoredRun.Status.FAILED, refused.getMessage());
            } catch (RuntimeException | OutOfMemoryError | StackOverflowError fault) {
                // Left unfinished, it would be taken up again and again.
                System.getLogger("dev.slotrun").log(Level.ERROR, "run " + run.id() + " met a fault", fault);
                store.finish(run, StoredRun.Status.FAILED, nodes.mask("Slotrun itself failed: " + fault));
            }
        } catch (IOException error) {
            throw unreadable(known, error);
        }
    }

    public void requireSecrets(Relay relay) {
        List<String> missing = nodes.missingSecrets(relay);
        if (!missing.isEmpty()) {
            throw new RelayException(INVALID, String.join("\n", missing));
        }
    }

    /** Puts back the files that a power cut may have taken, because only the store's copy of them was synced. */
    private Drive prepare(Relay relay, StoredRun run, RunListener listener, Cancellation cancellation) {
        requireSecrets(relay);
        RunFolder folder = run.folder();
        try {
            Optional<Json> kept = store.input(run);
            if (kept.isPresent()) {
                folder.restoreInput(kept.get());
            }
            for (String nodeId : store.finishedNodes(run).keySet()) {
                Optional<Json> result = store.result(run, nodeId);
                if (result.isPresent() && !folder.hasOutput(nodeId)) {
                    nodes.save(folder, nodeId, result.get());
                }
            }
            var context = new Attempt.Run(relay, folder, run.user(), kept.isPresent() ? kept.get() : folder.input());
            return new Drive(store, nodes, run, context, listener, cancellation);
        } catch (IOException error) {
            throw unreadable(run, error);
        }
    }

    private static RelayException unreadable(StoredRun run, IOException error) {
        return new RelayException(
                STORAGE,
                "cannot read the folder of run %s (%s); restore it, or start a new run".formatted(run.id(), error),
                error);
    }
}
