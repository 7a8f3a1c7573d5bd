package dev.slotrun.temporal.internal.workflow;

import dev.slotrun.relay.Failure;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.relay.engine.AttemptResult;
import dev.slotrun.relay.engine.Event;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.engine.Task;
import dev.slotrun.relay.engine.Yield;
import io.temporal.activity.ActivityInterface;
import java.util.BitSet;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What the workflow asks of workers. These names and fields are in the histories of runs in flight. */
@ActivityInterface(namePrefix = "Slotrun")
public interface NodeActivities {
    /** The type of the failure by which a worker says that it cannot use the store. */
    String STORE_UNUSABLE = "StoreUnusable";

    /** Answers a task, from the journal or with one attempt. It fails only for what is not the step's fault. */
    Report runNode(Order order);

    /** Records the end of a pass. */
    void endRun(Ending ending);

    /**
     * A {@link Task}, with its place in the run.
     *
     * @param node the step, as text
     * @param position how many nodes have finished
     * @param after the attempt that finished the last of them
     * @param ended the task's {@code after}; null in a history of format 1, whose activity stands for all of a node's attempts
     * @param wakes whether the step has asked, and the run has been set aside for that
     */
    record Order(
            String run,
            int pass,
            String node,
            int position,
            @Nullable AttemptId after,
            @Nullable Integer ended,
            boolean closes,
            boolean wakes) {
        public StepId step() {
            return StepId.parse(node);
        }
    }

    /** An {@link Event} without the text of its failure, which stays in the store. One of route, failure, items and until is set. */
    @SuppressWarnings("ArrayRecordComponent")
    record Report(
            int attempt,
            @Nullable String route,
            Failure.@Nullable Kind failure,
            long retryAfterMillis,
            @Nullable Integer items,
            byte @Nullable [] finishedItems,
            @Nullable Long until,
            @Nullable Yield left) {
        public static Report of(Event event) {
            int number = event.attempt().number();
            return switch (event.result()) {
                case AttemptResult.Done(String route) ->
                    new Report(number, route, null, 0, null, null, null, event.left());
                case AttemptResult.Failed(Failure failure) ->
                    new Report(number, null, failure.kind(), failure.retryAfterMillis(), null, null, null, null);
                case AttemptResult.Spread(int items) ->
                    new Report(
                            number, null, null, 0, items, event.finishedItems().toByteArray(), null, null);
                case AttemptResult.Asked(long until) -> new Report(number, null, null, 0, null, null, until, null);
            };
        }

        Event toEvent(StepId step, long now) {
            AttemptResult result = route != null
                    ? new AttemptResult.Done(route)
                    : failure != null
                            ? new AttemptResult.Failed(new Failure(failure, "", retryAfterMillis))
                            : items != null
                                    ? new AttemptResult.Spread(items)
                                    : new AttemptResult.Asked(Objects.requireNonNull(until));
            return new Event(
                    new AttemptId(step, attempt),
                    result,
                    now,
                    finishedItems == null ? new BitSet() : BitSet.valueOf(finishedItems),
                    Objects.requireNonNullElse(left, Yield.NONE));
        }
    }

    /** {@code node} is the step that failed, if one did. */
    record Ending(
            String run,
            int pass,
            RunSummary.Status status,
            @Nullable String node) {}
}
