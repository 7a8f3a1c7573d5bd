package dev.slotrun.temporal.internal.workflow;

import dev.slotrun.relay.spi.Flow;
import io.temporal.workflow.WorkflowInterface;
import io.temporal.workflow.WorkflowMethod;
import java.util.Map;

/** Takes a run from its start to its end. A resume is another pass, in which finished nodes answer at once. */
@WorkflowInterface
public interface RelayWorkflow {

    @WorkflowMethod(name = "SlotrunRelay")
    void drive(Pass pass);

    /**
     * All that a history knows of a run. Its input, its code and its values are in the store, under its id.
     *
     * @param timeoutMillis of each node that has one
     * @param heartbeatMillis how long a worker may be silent before its node moves elsewhere
     */
    record Pass(String run, int number, Flow flow, Map<String, Long> timeoutMillis, long heartbeatMillis) {}
}
