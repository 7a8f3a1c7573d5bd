package dev.slotrun.temporal.internal.service;

import com.google.common.cache.CacheBuilder;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RunSummary.Status;
import dev.slotrun.temporal.internal.Watch;
import dev.slotrun.temporal.internal.run.Damage;
import dev.slotrun.temporal.internal.run.Passes;
import dev.slotrun.temporal.internal.run.Refiling;
import dev.slotrun.temporal.internal.run.Shared;
import dev.slotrun.temporal.internal.run.Snapshot;
import dev.slotrun.temporal.internal.run.StoreJournal;
import dev.slotrun.temporal.internal.run.Unfinished;
import io.temporal.api.enums.v1.WorkflowExecutionStatus;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * Holds the store's unfinished runs against Temporal, whose workflows may have been terminated or forgotten. It never starts
 * one: a workflow that Temporal does not know may have done its work long ago.
 */
final class Audit {
    private static final Duration EVERY = Duration.ofSeconds(5);
    /** A resume records its pass before it starts the workflow, and tries that for ten seconds. */
    private static final Duration LONGEST_START = Duration.ofSeconds(15);

    /** A trigger that got no answer, or a 503, starts its run when it is repeated. */
    private static final Duration LONGEST_UNTIL_REPEATED = Duration.ofMinutes(10);

    private static final int AT_ONCE = 50;

    private final Shared shared;
    private final Workflows workflows;
    private final Watch watch;
    private final Passes passes;
    private final Queue<Unfinished> toAudit = new ArrayDeque<>();
    /** Those that were asked about lately, each with what holds it up, or an empty text. */
    private final Map<String, String> audited = CacheBuilder.newBuilder()
            .expireAfterWrite(EVERY)
            .<String, String>build()
            .asMap();

    Audit(Shared shared, Workflows workflows, Watch watch) {
        this.shared = shared;
        this.workflows = workflows;
        this.watch = watch;
        this.passes = new Passes(shared);
    }

    /** The run as it is, or nothing if it has been deleted. Now and then, Temporal is asked about one that is unfinished. */
    Optional<Snapshot> look(StoreJournal journal) {
        Snapshot seen = Snapshot.of(journal);
        if (seen.pass().end() != null) {
            return Optional.of(seen);
        }
        if (seen.pass().deletes() || !journal.isStored()) {
            return Optional.empty();
        }
        boolean isDue = seen.passAgeMillis() >= EVERY.toMillis()
                && watch.problems().isEmpty()
                && audited.putIfAbsent(journal.run().id(), "") == null;
        try {
            return Optional.of(isDue && endIfOver(seen) ? Snapshot.of(journal) : seen);
        } catch (RelayException unreachable) {
            // What the store says is still true.
            return Optional.of(seen);
        }
    }

    @Nullable
    String problemOf(String runId) {
        return Optional.ofNullable(audited.get(runId))
                .filter(problem -> !problem.isEmpty())
                .orElse(null);
    }

    private boolean endIfOver(Snapshot seen) {
        String id = seen.run().id();
        int pass = seen.pass().number();
        Workflows.Standing standing = workflows.standing(id, pass).orElse(null);
        String how;
        if (standing == null) {
            if ((pass > 1 && seen.passAgeMillis() < LONGEST_START.toMillis())
                    || new Refiling(shared).followsRestore()) {
                return false;
            }
            boolean neverStarted = pass == 1 && shared.runs().isPending(seen.run());
            if (neverStarted) {
                if (seen.passAgeMillis() < LONGEST_UNTIL_REPEATED.toMillis()) {
                    return false;
                }
                shared.runs().enlist(seen.run());
            }
            how = neverStarted
                    ? "its trigger was cut off, and not repeated"
                    : "Temporal does not know its workflow any more";
        } else if (standing.status() == WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_RUNNING
                || standing.status() == WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW) {
            audited.put(id, standing.problem() == null ? "" : "its worker waits, because " + standing.problem());
            // A service may have died between storing an answer and saying so.
            if (standing.isIdle()
                    && seen.latest()
                            .filter(attempt -> attempt.hasAsked() && attempt.end() != null)
                            .isPresent()) {
                workflows.nudge(id, pass);
            }
            return false;
        } else {
            how = "its workflow ended in Temporal as "
                    + standing.status()
                            .name()
                            .replace("WORKFLOW_EXECUTION_STATUS_", "")
                            .toLowerCase(Locale.ROOT);
        }
        passes.end(seen.journal(), pass, Status.FAILED, how + "; resume the run");
        return true;
    }

    /** Looks at the next few that count against {@code --max-runs}, and frees the places of those that should not. For one thread. */
    void lookAtNext() {
        if (toAudit.isEmpty()) {
            toAudit.addAll(shared.runs().unfinished());
        }
        for (int left = AT_ONCE; left > 0 && !toAudit.isEmpty(); left--) {
            Unfinished counted = toAudit.remove();
            Damage.passOver(() -> lookAt(counted));
        }
    }

    private void lookAt(Unfinished counted) {
        Snapshot seen = shared.runs().find(counted.runId()).flatMap(this::look).orElse(null);
        if (seen == null || seen.journal().passEnd(counted.pass()).isPresent()) {
            shared.runs().forget(counted);
        } else if (seen.pass().number() < counted.pass() || seen.status() == Status.WAITING_FOR_INPUT) {
            // A resume and an answer count the run first. One that has not gone on from there has died.
            if (shared.runs().isCountedSince(counted, Instant.now().minusSeconds(60))) {
                seen.latest()
                        .filter(_ -> seen.pass().number() == counted.pass())
                        .ifPresentOrElse(
                                wait -> passes.setAside(
                                        seen.journal(),
                                        counted.pass(),
                                        wait.start().id()),
                                () -> shared.runs().forget(counted));
            }
        }
    }
}
