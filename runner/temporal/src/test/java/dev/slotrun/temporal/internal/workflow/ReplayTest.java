package dev.slotrun.temporal.internal.workflow;

import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slotrun.temporal.internal.Connection;
import io.temporal.client.WorkflowClientOptions;
import io.temporal.testing.TestEnvironmentOptions;
import io.temporal.testing.TestWorkflowEnvironment;
import io.temporal.testing.WorkflowHistoryLoader;
import io.temporal.testing.WorkflowReplayer;
import io.temporal.worker.Worker;
import io.temporal.worker.WorkerOptions;
import io.temporal.workflow.Workflow;
import java.io.File;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * The histories were recorded on a real server with {@code temporal workflow show --output json}. They stand for runs
 * in flight during an upgrade, so add to them, and never record one again to make this pass.
 */
class ReplayTest {
    private static final File HISTORIES = new File("src/test/resources/histories");

    static List<File> histories() {
        return List.of(HISTORIES.listFiles());
    }

    @ParameterizedTest
    @MethodSource("histories")
    void aRecordedHistoryReplays(File history) {
        assertThatCode(() -> replay(history, FlowWorkflow.class)).doesNotThrowAnyException();
    }

    @Test
    void aChangedWorkflowIsCaught() {
        assertThatThrownBy(() -> replay(new File(HISTORIES, "completed.json"), PausesFirst.class))
                .hasStackTraceContaining("NonDeterministicException");
    }

    public static final class PausesFirst implements RelayWorkflow {
        @Override
        public void drive(Pass pass) {
            Workflow.sleep(Duration.ofSeconds(1));
            new FlowWorkflow().drive(pass);
        }

        @Override
        public void nudge() {}
    }

    private static void replay(File history, Class<? extends RelayWorkflow> workflow) throws Exception {
        var client = WorkflowClientOptions.newBuilder().setDataConverter(Connection.PAYLOADS);
        try (var environment = TestWorkflowEnvironment.newInstance(TestEnvironmentOptions.newBuilder()
                .setWorkflowClientOptions(client.build())
                .build())) {
            // On a busy machine, loading classes takes longer than the default of one second.
            var patient = WorkerOptions.newBuilder().setDefaultDeadlockDetectionTimeout(60_000);
            Worker worker = environment.newWorker("replay", patient.build());
            worker.registerWorkflowImplementationTypes(workflow);
            WorkflowReplayer.replayWorkflowExecution(WorkflowHistoryLoader.readHistory(history), worker);
        }
    }
}
