package dev.slotrun.temporal.internal.workflow;

import dev.slotrun.relay.RunSummary.Status;
import dev.slotrun.temporal.internal.run.AttemptId;
import dev.slotrun.temporal.internal.workflow.NodeActivities.Ending;
import dev.slotrun.temporal.internal.workflow.NodeActivities.Finished;
import dev.slotrun.temporal.internal.workflow.NodeActivities.Task;
import io.temporal.activity.ActivityCancellationType;
import io.temporal.activity.ActivityOptions;
import io.temporal.activity.LocalActivityOptions;
import io.temporal.common.RetryOptions;
import io.temporal.failure.ActivityFailure;
import io.temporal.failure.CanceledFailure;
import io.temporal.workflow.CancellationScope;
import io.temporal.workflow.Workflow;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Asks the flow for the next node, as the embedded driver does, and runs it as an activity.
 *
 * <p>Runs in flight replay this code. A change to what it asks of Temporal needs {@link Workflow#getVersion}.
 */
public final class FlowWorkflow implements RelayWorkflow {
    /** A worker enforces the node's own timeout. This is for moving its files, before and after. */
    private static final Duration TRANSFER_TIME = Duration.ofHours(1);

    /** For faults that are not the node's, which use no attempt. A node's own failure brings its own delay. */
    private static final RetryOptions UNTIL_IT_WORKS = RetryOptions.newBuilder()
            .setInitialInterval(Duration.ofMillis(500))
            .setMaximumInterval(Duration.ofSeconds(10))
            .build();

    @Override
    public void drive(Pass pass) {
        Map<String, String> finished = new HashMap<>();
        AttemptId last = null;
        for (Optional<String> next = pass.flow().next(finished);
                next.isPresent();
                next = pass.flow().next(finished)) {
            String node = next.get();
            try {
                CancellationScope.throwCanceled();
                Finished done =
                        workers(pass, node).runNode(new Task(pass.run(), pass.number(), node, finished.size(), last));
                finished.put(node, done.route());
                last = new AttemptId(node, done.attempt());
            } catch (ActivityFailure | CanceledFailure failure) {
                if (CancellationScope.current().isCancelRequested()) {
                    end(pass, Status.STOPPED, null);
                    throw new CanceledFailure("the run was stopped");
                }
                end(pass, Status.FAILED, node);
                throw failure;
            }
        }
        end(pass, Status.COMPLETED, null);
    }

    private static NodeActivities workers(Pass pass, String node) {
        return Workflow.newActivityStub(
                NodeActivities.class,
                ActivityOptions.newBuilder()
                        .setSummary(node)
                        .setStartToCloseTimeout(
                                TRANSFER_TIME.plusMillis(pass.timeoutMillis().getOrDefault(node, 0L)))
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
