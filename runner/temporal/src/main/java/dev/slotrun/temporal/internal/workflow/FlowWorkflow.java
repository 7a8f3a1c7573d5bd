package dev.slotrun.temporal.internal.workflow;

import dev.slotrun.relay.Failure;
import dev.slotrun.relay.RunSummary.Status;
import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.relay.engine.Decider;
import dev.slotrun.relay.engine.Decision;
import dev.slotrun.relay.engine.Flow;
import dev.slotrun.relay.engine.History;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.engine.Task;
import dev.slotrun.temporal.internal.workflow.NodeActivities.Ending;
import dev.slotrun.temporal.internal.workflow.NodeActivities.Order;
import dev.slotrun.temporal.internal.workflow.NodeActivities.Report;
import io.temporal.activity.ActivityCancellationType;
import io.temporal.activity.ActivityOptions;
import io.temporal.activity.LocalActivityOptions;
import io.temporal.common.RetryOptions;
import io.temporal.failure.ApplicationFailure;
import io.temporal.failure.CanceledFailure;
import io.temporal.workflow.Async;
import io.temporal.workflow.CancellationScope;
import io.temporal.workflow.Workflow;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Does what the decider says, as the embedded driver does. Each task is an activity.
 *
 * <p>Runs in flight replay this code. A change to what it asks of Temporal needs {@link Workflow#getVersion}.
 */
public final class FlowWorkflow implements RelayWorkflow {
    /** A worker enforces the node's own timeout. This is for moving its files, before and after. */
    private static final Duration TRANSFER_TIME = Duration.ofHours(1);

    /** For faults that are not the step's, which use no attempt. A step's own failure is a report. */
    private static final RetryOptions UNTIL_IT_WORKS = RetryOptions.newBuilder()
            .setInitialInterval(Duration.ofMillis(500))
            .setMaximumInterval(Duration.ofSeconds(10))
            .build();

    /** Activities and timers beyond one for each node. A history then has some 3,000 events more, of the 51,200 that Temporal allows. */
    private static final int MOST_COMMANDS = 500;

    /** A new history waits for the slowest item, so a wide loop gets a longer one: some 25,000 events at the widest. */
    private static final int FEWEST_WAVES = 16;

    private History history = History.EMPTY;
    private int commands;
    private int reports;
    private boolean nudged;
    private boolean isSetAside;

    @Override
    public void drive(Pass pass) {
        history = Objects.requireNonNullElse(pass.soFar(), History.EMPTY);
        int widest = pass.flow().steps().values().stream()
                .mapToInt(Flow.Step::maxParallel)
                .max()
                .orElse(0);
        int mostCommands = pass.flow().steps().size() + Math.max(MOST_COMMANDS, FEWEST_WAVES * widest);
        while (true) {
            Decision decision = Decider.decide(pass.flow(), history, Workflow.currentTimeMillis());
            if (!(decision instanceof Decision.Complete)
                    && CancellationScope.current().isCancelRequested()) {
                Workflow.newDetachedCancellationScope(
                                () -> Workflow.await(() -> history.running().isEmpty()))
                        .run();
                if (pass.flow().next(history.routes()).isEmpty()) {
                    continue;
                }
                end(pass, Status.STOPPED, null);
                throw new CanceledFailure("the run was stopped");
            }
            switch (decision) {
                case Decision.Complete _ -> {
                    end(pass, Status.COMPLETED, null);
                    return;
                }
                case Decision.Fail(AttemptId attempt) -> {
                    end(pass, Status.FAILED, attempt.node());
                    throw ApplicationFailure.newNonRetryableFailure(
                            "node '%s' did not finish; run %s says why".formatted(attempt.node(), pass.run()),
                            "NodeFailed");
                }
                case Decision.Start _ when commands > mostCommands && !isSetAside -> continueAsNew(pass);
                case Decision.Start(List<Task> tasks) -> tasks.forEach(task -> start(pass, task));
                case Decision.Wait(long until) -> awaitReport(until);
                case Decision.Ask question -> awaitAnswer(question.until());
            }
        }
    }

    @Override
    public void nudge() {
        nudged = true;
    }

    private void start(Pass pass, Task task) {
        var order = new Order(
                pass.run(),
                pass.number(),
                task.step().toString(),
                history.routes().size(),
                history.last(),
                task.after(),
                task.closes(),
                isSetAside);
        history = history.started(task);
        commands++;
        isSetAside = false;
        var _ = Async.function(workers(pass, task.step())::runNode, order).handle((report, failure) -> {
            // Temporal has given up on it, or the run is being stopped.
            Report known = failure == null
                    ? report
                    : new Report(task.after() + 1, null, Failure.Kind.PERMANENT, 0, null, null, null, null);
            history = history.plus(known.toEvent(task.step(), Workflow.currentTimeMillis()));
            isSetAside = history.question() != null;
            return reports++;
        });
    }

    /** An activity cannot be carried over, so those that are running end first. */
    private void continueAsNew(Pass pass) {
        if (history.running().isEmpty()) {
            Workflow.continueAsNew(new Pass(
                    pass.run(), pass.number(), pass.flow(), pass.timeoutMillis(), pass.heartbeatMillis(), history));
        }
        awaitReport(Decision.NEVER);
    }

    private void awaitReport(long until) {
        int seen = reports;
        await(until, () -> reports != seen);
    }

    private void awaitAnswer(long until) {
        await(until, () -> nudged);
        if (nudged) {
            nudged = false;
            history = history.nudged();
        }
    }

    private void await(long until, Supplier<Boolean> condition) {
        try {
            if (until == Decision.NEVER) {
                Workflow.await(condition);
            } else {
                commands++;
                Workflow.await(Duration.ofMillis(until - Workflow.currentTimeMillis()), condition);
            }
        } catch (CanceledFailure stopped) {
            // The next round sees that.
        }
    }

    private static NodeActivities workers(Pass pass, StepId step) {
        return Workflow.newActivityStub(
                NodeActivities.class,
                ActivityOptions.newBuilder()
                        .setSummary(step.toString())
                        .setStartToCloseTimeout(
                                TRANSFER_TIME.plusMillis(pass.timeoutMillis().getOrDefault(step.node(), 0L)))
                        .setHeartbeatTimeout(Duration.ofMillis(pass.heartbeatMillis()))
                        .setRetryOptions(UNTIL_IT_WORKS)
                        .setCancellationType(ActivityCancellationType.WAIT_CANCELLATION_COMPLETED)
                        .build());
    }

    /** A local activity, so that a run ends without waiting for a free slot. */
    private static void end(Pass pass, Status status, @Nullable String node) {
        NodeActivities here = Workflow.newLocalActivityStub(
                NodeActivities.class,
                LocalActivityOptions.newBuilder()
                        .setStartToCloseTimeout(Duration.ofMinutes(5))
                        .setRetryOptions(UNTIL_IT_WORKS)
                        .build());
        Workflow.newDetachedCancellationScope(() -> here.endRun(new Ending(pass.run(), pass.number(), status, node)))
                .run();
    }
}
