package dev.slotrun.temporal.internal.service;

import com.google.common.cache.CacheBuilder;
import dev.slotrun.relay.spi.Relay;
import dev.slotrun.temporal.internal.Connection;
import dev.slotrun.temporal.internal.run.RunRecord;
import dev.slotrun.temporal.internal.store.Documents;
import dev.slotrun.temporal.internal.workflow.RelayWorkflow;
import io.grpc.StatusRuntimeException;
import io.temporal.api.enums.v1.WorkflowExecutionStatus;
import io.temporal.api.enums.v1.WorkflowIdReusePolicy;
import io.temporal.client.WorkflowClient;
import io.temporal.client.WorkflowException;
import io.temporal.client.WorkflowExecutionAlreadyStarted;
import io.temporal.client.WorkflowNotFoundException;
import io.temporal.client.WorkflowOptions;
import io.temporal.client.WorkflowStub;
import io.temporal.common.Priority;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** A service's requests to Temporal. Each pass of a run is one workflow, and its id makes each request repeatable. */
public final class Workflows {
    private static final Duration POLL = Duration.ofSeconds(30);

    private final Map<String, Poll> polls = CacheBuilder.newBuilder()
            .expireAfterWrite(POLL)
            .<String, Poll>build()
            .asMap();
    private final Connection temporal;
    private final Duration heartbeatTimeout;

    /** One request to Temporal. */
    record Poll(CompletableFuture<?> answer) {}

    public Workflows(Connection temporal, Duration heartbeatTimeout) {
        this.temporal = temporal;
        this.heartbeatTimeout = heartbeatTimeout;
    }

    /** Does nothing if this pass has been started before. */
    void start(RunRecord run, int pass, Relay relay) {
        WorkflowOptions options = WorkflowOptions.newBuilder()
                .setWorkflowId(id(run.id(), pass))
                .setWorkflowIdReusePolicy(WorkflowIdReusePolicy.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE)
                .setTaskQueue(temporal.taskQueue())
                // Its nodes inherit the key. A cluster with fairness turned on then lets users take turns.
                .setPriority(Priority.newBuilder()
                        .setFairnessKey(Documents.nameOf(run.user()))
                        .build())
                .setStaticSummary(run.relayId() + " " + run.version())
                .build();
        var argument = new RelayWorkflow.Pass(
                run.id(), pass, relay.flow(), relay.timeoutMillis(), heartbeatTimeout.toMillis());
        try {
            WorkflowClient.start(temporal.client().newWorkflowStub(RelayWorkflow.class, options)::drive, argument);
        } catch (WorkflowExecutionAlreadyStarted before) {
            // By another service, or by an earlier call.
        } catch (WorkflowException | StatusRuntimeException error) {
            throw temporal.unavailable(error);
        }
    }

    /** False if no such workflow is running. */
    boolean cancel(String runId, int pass) {
        try {
            stub(runId, pass).cancel();
            return true;
        } catch (WorkflowNotFoundException gone) {
            return false;
        } catch (WorkflowException | StatusRuntimeException error) {
            throw temporal.unavailable(error);
        }
    }

    /** Nothing if Temporal does not know the workflow. */
    Optional<WorkflowExecutionStatus> status(String runId, int pass) {
        try {
            return Optional.of(stub(runId, pass).describe().getStatus());
        } catch (WorkflowNotFoundException unknown) {
            return Optional.empty();
        } catch (WorkflowException | StatusRuntimeException error) {
            throw temporal.unavailable(error);
        }
    }

    /**
     * Completes, in some way, when the workflow closes, a while has passed or Temporal cannot be reached. All who wait for
     * one run share one request, and one who hangs up leaves none behind for long.
     */
    Poll closing(String runId, int pass) {
        return polls.computeIfAbsent(
                id(runId, pass),
                _ -> new Poll(stub(runId, pass).getResultAsync(POLL.toMillis(), TimeUnit.MILLISECONDS, Void.class)));
    }

    /** Unlike a cancellation, it leaves no activity that would look for the run in the store. */
    void terminate(String runId, int pass) {
        try {
            stub(runId, pass).terminate("its user is being deleted");
        } catch (WorkflowNotFoundException gone) {
            // It has ended.
        } catch (WorkflowException | StatusRuntimeException error) {
            throw temporal.unavailable(error);
        }
    }

    void close() {
        temporal.close();
    }

    private WorkflowStub stub(String runId, int pass) {
        return temporal.client().newUntypedWorkflowStub(id(runId, pass));
    }

    private static String id(String runId, int pass) {
        return pass == 1 ? runId : runId + "." + pass;
    }
}
