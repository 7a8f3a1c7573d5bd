package dev.slotrun.relay;

import static dev.slotrun.relay.RelayException.Reason.CONFLICT;
import static dev.slotrun.relay.RelayException.Reason.INVALID;
import static dev.slotrun.relay.RelayException.Reason.NOT_FOUND;
import static dev.slotrun.relay.RelayException.Reason.STORAGE;

import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import dev.slotrun.relay.internal.node.Attempt;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.StoredRun;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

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

    /** Records a new run, durably, and starts nothing. Its files go under {@code runs/} in the workspace. */
    public StoredRun create(Relay relay, Path workspace, Json input, String user) {
        requireSecrets(relay);
        String id = ID_TIME.format(Instant.now())
                + HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong(), 10);
        try {
            StoredRun.folder(workspace, id).create(input);
        } catch (IOException error) {
            throw new RelayException(
                    STORAGE, "cannot make the run's folder (%s); make %s writable".formatted(error, workspace), error);
        }
        return store.create(id, relay, workspace, user);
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
            requireSecrets(relay);
            var context = new Attempt.Run(
                    relay, run.folder(), run.user(), run.folder().input());
            store.reopen(run);
            return new Drive(store, nodes, run, context, listener, cancellation).toEnd();
        } catch (IOException error) {
            throw new RelayException(
                    STORAGE,
                    "cannot read the folder of run %s (%s); restore it, or start a new run".formatted(id, error),
                    error);
        }
    }

    private void requireSecrets(Relay relay) {
        List<String> missing = nodes.missingSecrets(relay);
        if (!missing.isEmpty()) {
            throw new RelayException(INVALID, String.join("\n", missing));
        }
    }
}
