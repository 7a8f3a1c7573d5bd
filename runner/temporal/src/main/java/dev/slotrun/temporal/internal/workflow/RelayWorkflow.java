package dev.slotrun.temporal.internal.workflow;

import dev.slotrun.relay.engine.Flow;
import dev.slotrun.relay.engine.History;
import io.temporal.workflow.SignalMethod;
import io.temporal.workflow.WorkflowInterface;
import io.temporal.workflow.WorkflowMethod;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Takes a run from its start to its end. A resume is another pass, in which finished nodes answer at once. */
@WorkflowInterface
public interface RelayWorkflow {
    String NUDGE = "SlotrunNudge";

    @WorkflowMethod(name = "SlotrunRelay")
    void drive(Pass pass);

    /** Has it look at the journal, where a wait may have been answered. */
    @SignalMethod(name = NUDGE)
    void nudge();

    /**
     * All that a history knows of a run. Its input, its code and its values are in the store, under its id.
     *
     * @param timeoutMillis of each node that has one
     * @param heartbeatMillis how long a worker may be silent before its node moves elsewhere
     * @param soFar set once the workflow has continued as new
     */
    record Pass(
            String run,
            int number,
            Flow flow,
            Map<String, Long> timeoutMillis,
            long heartbeatMillis,
            @Nullable History soFar) {}
}
