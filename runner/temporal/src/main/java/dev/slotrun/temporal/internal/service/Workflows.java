package dev.slotrun.temporal.internal.service;

import com.google.common.cache.CacheBuilder;
import dev.slotrun.relay.spi.Relay;
import dev.slotrun.temporal.internal.Connection;
import dev.slotrun.temporal.internal.run.RunRecord;
import dev.slotrun.temporal.internal.store.Documents;
import dev.slotrun.temporal.internal.workflow.NodeActivities;
import dev.slotrun.temporal.internal.workflow.RelayWorkflow;
import io.grpc.StatusRuntimeException;
import io.temporal.api.enums.v1.PendingActivityState;
import io.temporal.api.enums.v1.WorkflowExecutionStatus;
import io.temporal.api.enums.v1.WorkflowIdReusePolicy;
import io.temporal.api.workflow.v1.PendingActivityInfo;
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
import org.jspecify.annotations.Nullable;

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
                run.id(), pass, relay.flow(), relay.timeoutMillis(), heartbeatTimeout.toMillis(), null);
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

    /** Does nothing if no such workflow is running. */
    void nudge(String runId, int pass) {
        try {
            stub(runId, pass).signal(RelayWorkflow.NUDGE);
        } catch (WorkflowNotFoundException gone) {
            // The next look at the run finds that out.
        } catch (WorkflowException | StatusRuntimeException error) {
            throw temporal.unavailable(error);
        }
    }

    /**
     * A workflow, as Temporal knows it.
     *
     * @param isIdle whether no worker has anything to do for it
     * @param problem why its worker cannot use the store, if it cannot
     */
    record Standing(
            WorkflowExecutionStatus status,
            boolean isIdle,
            @Nullable String problem) {}

    private static Optional<String> problemOf(PendingActivityInfo activity) {
        if (activity.getState() == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED) {
            return activity.getHeartbeatDetails().getPayloadsList().stream()
                    .map(detail -> Connection.PAYLOADS.fromPayload(detail, String.class, String.class))
                    .filter(problem -> problem != null && !problem.isEmpty())
                    .findFirst();
        }
        return Optional.of(activity.getLastFailure())
                .filter(failure -> failure.getApplicationFailureInfo().getType().equals(NodeActivities.STORE_UNUSABLE))
                .map(failure -> failure.getMessage());
    }

    /** Nothing if Temporal does not know the workflow. */
    Optional<Standing> standing(String runId, int pass) {
        try {
            var known = stub(runId, pass).describe().getRawDescription();
            return Optional.of(new Standing(
                    known.getWorkflowExecutionInfo().getStatus(),
                    known.getPendingActivitiesCount() == 0 && !known.hasPendingWorkflowTask(),
                    known.getPendingActivitiesList().stream()
                            .flatMap(activity -> problemOf(activity).stream())
                            .findFirst()
                            .orElse(null)));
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
            stub(runId, pass).terminate("its run is being deleted");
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
