package dev.slotrun.relay;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Follows a run. Each state is in the store before it is told here, and nothing told here holds a secret. */
public interface RunListener {
    /** The node finished before this run was resumed. */
    default void kept(String nodeId) {}

    void started(String nodeId, int attempt);

    /** The running attempt's log has grown. */
    default void logged() {}

    /** The route is empty unless the node is a branch. */
    void finished(String nodeId, String route);

    /** The next attempt comes after {@code retryIn}, or never if that is null. */
    void failed(String nodeId, Failure failure, @Nullable Duration retryIn);
}
