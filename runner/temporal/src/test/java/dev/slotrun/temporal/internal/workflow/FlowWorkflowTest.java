package dev.slotrun.temporal.internal.workflow;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.relay.engine.AttemptResult;
import dev.slotrun.relay.engine.Event;
import dev.slotrun.relay.engine.Flow;
import dev.slotrun.relay.engine.Retry;
import dev.slotrun.temporal.internal.Connection;
import io.temporal.activity.Activity;
import io.temporal.client.WorkflowClientOptions;
import io.temporal.client.WorkflowOptions;
import io.temporal.testing.TestEnvironmentOptions;
import io.temporal.testing.TestWorkflowEnvironment;
import io.temporal.worker.Worker;
import io.temporal.worker.WorkerOptions;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.junit.jupiter.api.Test;

/** On the SDK's own server, since a loop that is long enough takes a real one half a minute. `bin/soak --crashes` has that. */
class FlowWorkflowTest {
    private static final int ITEMS = 560;

    private final Queue<String> steps = new ConcurrentLinkedQueue<>();
    private final Set<String> executions = ConcurrentHashMap.newKeySet();

    private final class AtOnce implements NodeActivities {
        @Override
        public Report runNode(Order order) {
            steps.add(order.node() + (order.closes() ? " closes" : "") + " after " + order.after());
            executions.add(Activity.getExecutionContext().getInfo().getWorkflowRunId());
            boolean spreads = order.node().equals("each") && !order.closes();
            return Report.of(new Event(
                    new AttemptId(order.node(), 1),
                    spreads ? new AttemptResult.Spread(ITEMS) : new AttemptResult.Done(Flow.ONLY_ROUTE),
                    0));
        }

        @Override
        public void endRun(Ending ending) {
            steps.add(ending.status().name());
        }
    }

    @Test
    void aLongLoopContinuesAsNewAndAsksForNothingTwice() {
        var flow = new Flow(
                "first",
                "each",
                Map.of(
                        "first",
                        new Flow.Step(Map.of(Flow.ONLY_ROUTE, "each"), Retry.NEVER, 0),
                        "each",
                        new Flow.Step(Map.of(Flow.ONLY_ROUTE, Flow.END), Retry.NEVER, 30)));
        var client = WorkflowClientOptions.newBuilder()
                .setDataConverter(Connection.PAYLOADS)
                .build();
        try (var environment = TestWorkflowEnvironment.newInstance(TestEnvironmentOptions.newBuilder()
                .setWorkflowClientOptions(client)
                .setUseTimeskipping(false)
                .build())) {
            Worker worker = environment.newWorker(
                    "queue",
                    WorkerOptions.newBuilder()
                            .setDefaultDeadlockDetectionTimeout(60_000)
                            .build());
            worker.registerWorkflowImplementationTypes(FlowWorkflow.class);
            worker.registerActivitiesImplementations(new AtOnce());
            environment.start();
            environment
                    .getWorkflowClient()
                    .newWorkflowStub(
                            RelayWorkflow.class,
                            WorkflowOptions.newBuilder().setTaskQueue("queue").build())
                    .drive(new RelayWorkflow.Pass("run", 1, flow, Map.of(), 60_000, null));
        }
        assertThat(executions).hasSize(2);
        assertThat(steps)
                .doesNotHaveDuplicates()
                .hasSize(ITEMS + 4)
                .endsWith("each closes after " + new AttemptId("first", 1), "COMPLETED");
    }
}
