package dev.slotrun.relay;

import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.internal.node.TrialRecord;
import dev.slotrun.relay.internal.store.Attempts;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.relay.spi.RunFolder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads the stored runs of one Relay's folder, served ones too. The Relay need not be valid now. */
public final class PastRuns implements AutoCloseable {
    private final Path workspace;
    private final Path stateDir;
    private final RunStore store;

    /**
     * A run, and what its author changed about it. One of the command line has an empty function and version.
     *
     * @param only the one node that ran, on what the run {@code fromRun} left
     */
    public record Listed(
            RunSummary summary,
            List<String> mocked,
            @Nullable String only,
            @Nullable String fromRun) {}

    /** {@code attempts} is not empty. {@code log} is the last one's; for a loop, that of the item that failed it, if one did. */
    public record Step(List<RunState.NodeAttempt> attempts, Optional<Value> value, Path log) {}

    /** The steps are in the order in which they began. The input is missing if the run's files are. */
    public record Whole(Listed run, Optional<Value> input, List<Step> steps) {}

    @TrustedPaths(TrustedPaths.Reason.CALLERS)
    public PastRuns(Path folder, Path stateDir) throws IOException {
        if (!Files.exists(folder.resolve("workflow.json"))) {
            throw new RelayException(
                    RelayException.Reason.INVALID, "%s has no workflow.json; name a Relay's folder".formatted(folder));
        }
        this.workspace = folder.toRealPath();
        this.stateDir = stateDir;
        this.store = RunStore.open(stateDir);
    }

    public List<Listed> newest(long limit) {
        return store.newestIn(workspace, limit).stream().map(PastRuns::listed).toList();
    }

    /** Without an id, the newest. */
    public Whole read(@Nullable String id) throws IOException {
        StoredRun run = id == null
                ? store.newestIn(workspace, 1).stream()
                        .findFirst()
                        .orElseThrow(() -> new RelayException(
                                RelayException.Reason.NOT_FOUND,
                                "the state folder %s has no run of this Relay; start one with `slotrun relay run`"
                                        .formatted(stateDir)))
                : store.find(id)
                        .filter(found -> found.workspace().equals(workspace))
                        .orElseThrow(() -> RelayException.noRun(id, stateDir));
        Attempts attempts = store.attempts(run);
        Map<StepId, List<RunState.NodeAttempt>> byNode = attempts.atNodes().stream()
                .collect(Collectors.groupingBy(RunState.NodeAttempt::step, LinkedHashMap::new, Collectors.toList()));
        List<Step> steps = new ArrayList<>();
        for (List<RunState.NodeAttempt> own : byNode.values()) {
            RunState.NodeAttempt last = own.getLast();
            Optional<Value> value = attempts.result(last.step()).map(Value::of);
            boolean failedTheRun = run.status() == StoredRun.Status.FAILED && last.failure() != null;
            steps.add(new Step(
                    own,
                    value.isPresent() || last.route() == null
                            ? value
                            : run.folder().output(last.step()),
                    run.folder().logFile(failedTheRun ? attempts.culprit() : last.id())));
        }
        Optional<Value> input = store.input(run).map(Value::of);
        return new Whole(
                listed(run),
                input.isPresent() ? input : RunFolder.value(run.folder().inputFile()),
                steps);
    }

    private static Listed listed(StoredRun run) {
        StoredRun.Call call = run.call();
        var summary = new RunSummary(
                run.relayId(),
                run.id(),
                run.user(),
                call == null ? "" : call.function(),
                call == null ? "" : call.version(),
                switch (run.status()) {
                    case RUNNING -> RunSummary.Status.WORKFLOW_RUNNING;
                    case WAITING -> RunSummary.Status.WAITING_FOR_INPUT;
                    case COMPLETED -> RunSummary.Status.COMPLETED;
                    case FAILED -> RunSummary.Status.FAILED;
                    case STOPPED -> RunSummary.Status.STOPPED;
                },
                run.folder().root().toString(),
                run.startedAt(),
                run.finishedAt(),
                run.error(),
                call == null ? null : call.key(),
                null,
                null);
        try {
            TrialRecord trial = TrialRecord.of(run.folder());
            return new Listed(summary, trial.mocked(), trial.only(), trial.fromRun());
        } catch (IOException error) {
            throw RelayException.unreadable(run.id(), error);
        }
    }

    @Override
    public void close() {
        store.close();
    }
}
