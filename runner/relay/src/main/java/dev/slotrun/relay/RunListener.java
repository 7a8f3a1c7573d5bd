package dev.slotrun.relay;

import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.relay.engine.StepId;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Follows a run. Each state is in the store before it is told here, and nothing told here holds a secret. */
public interface RunListener {
    /** The node finished before this run was resumed. */
    default void kept(String nodeId) {}

    /** As {@link #logged}, it may come from any thread. */
    void started(AttemptId attempt);

    /** A running attempt's log has grown. */
    default void logged() {}

    /** The route is empty unless the node is a branch. */
    void finished(StepId step, String route);

    /** The next attempt comes after {@code retryIn}, or never if that is null. */
    void failed(StepId step, Failure failure, @Nullable Duration retryIn);

    /** A loop has finished this many of its items. */
    default void looped(int finished, int items) {}

    /** The node waits for its answer. */
    default void asked(String nodeId) {}
}
