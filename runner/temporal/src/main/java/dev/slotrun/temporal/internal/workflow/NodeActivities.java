package dev.slotrun.temporal.internal.workflow;

import dev.slotrun.relay.RunSummary;
import dev.slotrun.temporal.internal.run.AttemptId;
import io.temporal.activity.ActivityInterface;
import org.jspecify.annotations.Nullable;

/** What the workflow asks of workers. These names and fields are in the histories of runs in flight. */
@ActivityInterface(namePrefix = "Slotrun")
public interface NodeActivities {

    /** Makes one attempt at a node, unless it has finished. The failure says whether and when to try again. */
    Finished runNode(Task task);

    /** Records the end of a pass. */
    void endRun(Ending ending);

    /**
     * A node that is due.
     *
     * @param position how many nodes have finished
     * @param after the attempt that finished the last of them
     */
    record Task(
            String run,
            int pass,
            String node,
            int position,
            @Nullable AttemptId after) {}

    record Finished(int attempt, String route) {}

    /** {@code node} is the one that failed, if one did. */
    record Ending(
            String run,
            int pass,
            RunSummary.Status status,
            @Nullable String node) {}
}
