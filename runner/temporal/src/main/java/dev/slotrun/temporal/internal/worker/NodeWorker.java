package dev.slotrun.temporal.internal.worker;

import dev.slotrun.Cancellation;
import dev.slotrun.Runner;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.spi.DriverHost;
import dev.slotrun.relay.spi.Releases;
import dev.slotrun.relay.spi.Retry;
import dev.slotrun.temporal.internal.run.AttemptId;
import dev.slotrun.temporal.internal.run.Entries.End;
import dev.slotrun.temporal.internal.run.Entries.Start;
import dev.slotrun.temporal.internal.run.Journal;
import dev.slotrun.temporal.internal.run.RunRecord;
import dev.slotrun.temporal.internal.run.Shared;
import dev.slotrun.temporal.internal.store.StoreException;
import dev.slotrun.temporal.internal.workflow.NodeActivities;
import dev.slotrun.temporal.internal.workflow.NodeActivities.Ending;
import dev.slotrun.temporal.internal.workflow.NodeActivities.Finished;
import dev.slotrun.temporal.internal.workflow.NodeActivities.Task;
import io.temporal.activity.Activity;
import io.temporal.activity.ActivityExecutionContext;
import io.temporal.client.ActivityCanceledException;
import io.temporal.client.ActivityCompletionException;
import io.temporal.client.ActivityWorkerShutdownException;
import io.temporal.failure.ApplicationErrorCategory;
import io.temporal.failure.ApplicationFailure;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * The activities. Temporal delivers a node again after a failure or a silence, and the journal says what that delivery
 * is to do. A failure goes into the history as a reference; its text is in the store.
 */
public final class NodeWorker implements NodeActivities {
    private final Shared shared;
    private final DriverHost host;
    private final Workspaces workspaces;
    private final NodePlaces places;
    private final Path runs;
    private final String name;
    private final Cancellation leaving = new Cancellation();

    public NodeWorker(Shared shared, Runner runner, DriverHost host, Path runs, String name) {
        this.shared = shared;
        this.host = host;
        this.workspaces = new Workspaces(runner, runs);
        this.places = new NodePlaces(runner.capacity(), Duration.ofSeconds(1));
        this.runs = runs;
        this.name = name;
    }

    /** Ends the running attempts, which go on elsewhere and use no attempt. */
    public void handBack() {
        leaving.cancel();
    }

    @Override
    public Finished runNode(Task task) {
        String user = journal(task.run()).run().user();
        takePlace(user);
        try {
            return runInPlace(task);
        } finally {
            places.giveBack(user);
        }
    }

    /** A node that gets none goes back to the queue. The journal hears nothing of that, so it uses no attempt. */
    private void takePlace(String user) {
        Optional<Duration> later;
        try {
            later = places.take(
                    user,
                    host.tenants().standing().quotaOf(user).commands(),
                    Activity.getExecutionContext().getInfo().getAttempt());
        } catch (InterruptedException stopping) {
            Thread.currentThread().interrupt();
            throw ApplicationFailure.newFailure("the worker is stopping", "HandedBack");
        }
        if (later.isPresent()) {
            throw ApplicationFailure.newBuilder()
                    .setType("NoPlace")
                    .setMessage("the user is at their quota, or the worker's last places are kept for others")
                    .setCategory(ApplicationErrorCategory.BENIGN)
                    .setNextRetryDelay(later.get())
                    .build();
        }
    }

    private Finished runInPlace(Task task) {
        ActivityExecutionContext context = Activity.getExecutionContext();
        Cancellation cancellation = new Cancellation();
        var refusal = new AtomicReference<ActivityCompletionException>();
        try (var _ = leaving.onCancel(cancellation::cancel);
                var _ = new Ticker(() -> heartbeat(context, cancellation, refusal))) {
            return deliver(task, context.getInfo().getAttempt(), cancellation);
        } catch (ApplicationFailure | RelayException failure) {
            if (refusal.get() instanceof ActivityCanceledException stopped) {
                throw stopped;
            }
            throw failure;
        }
    }

    private static void heartbeat(
            ActivityExecutionContext context,
            Cancellation cancellation,
            AtomicReference<ActivityCompletionException> refusal) {
        try {
            context.heartbeat(null);
        } catch (ActivityWorkerShutdownException draining) {
            // The drain decides how long the attempt may go on.
        } catch (ActivityCompletionException unwanted) {
            refusal.compareAndSet(null, unwanted);
            cancellation.cancel();
        }
    }

    private Finished deliver(Task task, int delivery, Cancellation cancellation) {
        Journal journal = journal(task.run());
        Tries tries = Tries.NONE;
        for (int number = 1; ; number++) {
            var id = new AttemptId(task.node(), number);
            var mine = new Start(
                    id, task.position(), task.after(), task.pass(), delivery, name, System.currentTimeMillis());
            // Only the very first delivery can expect the number to be free.
            boolean first = task.pass() == 1 && delivery == 1;
            Start holder = (first ? Optional.<Start>empty() : journal.start(id)).orElse(null);
            if (holder == null) {
                requireAnother(task, journal, tries, cancellation);
                holder = journal.begin(mine);
            }
            if (holder.isNewerThan(task.pass(), delivery)) {
                throw ApplicationFailure.newFailure("a newer attempt has taken over", "Superseded");
            }
            boolean own = holder.equals(mine);
            End end = own ? attempt(journal, mine, tries, cancellation) : journal.fence(id);
            if (end.route() != null) {
                return new Finished(number, end.route());
            }
            tries = tries.plus(end, holder.pass() == task.pass());
            if (own) {
                throw failure(task, tries.nextIn(retry(journal, task)));
            }
        }
    }

    /** Temporal may have missed that the node failed for good, and it may not know yet that the run was stopped. */
    private void requireAnother(Task task, Journal journal, Tries tries, Cancellation cancellation) {
        if (tries.latest() != null && tries.nextIn(retry(journal, task)) == null) {
            throw failure(task, null);
        }
        if (journal.passEnd(task.pass()).isPresent()) {
            throw ApplicationFailure.newNonRetryableFailure("the run has ended", "RunEnded");
        }
        if (cancellation.isCancelled()) {
            throw ApplicationFailure.newFailure("the worker is stopping", "HandedBack");
        }
    }

    private End attempt(Journal journal, Start start, Tries earlier, Cancellation cancellation) {
        Failure failure;
        try (var workspace = workspaces.take(journal.run().id(), cancellation)) {
            return new Execution(journal, shared.blobs(), start, workspace, cancellation)
                    .run(host, release(journal.run()), earlier);
        } catch (StoreException away) {
            throw away;
        } catch (RelayException refusal) {
            boolean altered = refusal.reason() == RelayException.Reason.INVALID;
            failure = new Failure(
                    altered ? Failure.Kind.PERMANENT : Failure.Kind.LOST, String.valueOf(refusal.getMessage()), 0);
        } catch (IOException error) {
            failure = Execution.failureOf(error, runs);
        } catch (UncheckedIOException error) {
            failure = Execution.failureOf(Objects.requireNonNull(error.getCause()), runs);
        } catch (RuntimeException | Error fault) {
            // Left to Temporal, it would run the node again without end.
            failure = new Failure(Failure.Kind.LOST, "its worker failed: " + fault, 0);
        }
        return journal.commit(start.id(), new End(System.currentTimeMillis(), null, null, failure, null, null));
    }

    private static ApplicationFailure failure(Task task, @Nullable Duration nextIn) {
        return ApplicationFailure.newBuilder()
                .setType("NodeFailed")
                .setMessage("node '%s' did not finish; run %s says why".formatted(task.node(), task.run()))
                .setNonRetryable(nextIn == null)
                // Temporal takes zero for "not set".
                .setNextRetryDelay(nextIn == null ? null : nextIn.plusMillis(1))
                .build();
    }

    private Retry retry(Journal journal, Task task) {
        try {
            return release(journal.run()).relay().flow().step(task.node()).retry();

        } catch (StoreException away) {
            throw away;
        } catch (RelayException unusable) {
            return Retry.NEVER;
        }
    }

    @Override
    public void endRun(Ending ending) {
        Journal journal = journal(ending.run());
        // The service that started the run may have died before it could.
        if (!shared.runs().isListed(journal.run())) {
            shared.runs().enlist(journal.run());
        }
        String error =
                ending.node() == null ? null : "node '%s' failed: %s".formatted(ending.node(), lastWords(journal));
        journal.endPass(ending.pass(), ending.status(), error);
    }

    private static String lastWords(Journal journal) {
        return journal.attempts(journal.list()).reversed().stream()
                .findFirst()
                .map(attempt -> attempt.end())
                .map(End::failure)
                .map(Failure::message)
                .orElse("Temporal gave up on it; see the workflow's history");
    }

    private Releases.Opened release(RunRecord run) {
        return shared.releases()
                .find(run.relayId(), run.version())
                .map(shared.releases()::open)
                .orElseThrow(() -> new RelayException(
                        RelayException.Reason.INVALID,
                        "release %s is gone from the store; start a new run".formatted(run.version())));
    }

    private Journal journal(String runId) {
        return shared.runs()
                .find(runId)
                .orElseThrow(() -> ApplicationFailure.newFailure(
                        "the store of worker %s has no run %s; give every worker and service the same --store"
                                .formatted(name, runId),
                        "UnknownRun"));
    }
}
