package dev.slotrun.relay;

import dev.slotrun.relay.internal.plan.Node;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Follows a run, and may hold it back. Each state is in the store before it is told here, and nothing told here holds a secret. */
public interface RunListener {
    RunListener NONE = new RunListener() {};

    /** The node finished before this run was resumed. */
    default void kept(Node node) {}

    /** May wait until there is room for an attempt. False leaves the run as it is, or stopped if it was cancelled. */
    default boolean awaitTurn(Node node) {
        return true;
    }

    /** Follows each turn that was given, once the attempt is in the store. */
    default void endTurn(Node node) {}

    default void started(Node node, int attempt) {}

    /** A chunk may end in the middle of a line or of a character. */
    default void log(Node node, int attempt, byte[] chunk) {}

    default void finished(Node node, int attempt, String route) {}

    /** The next attempt comes after {@code retryIn}, or never if that is null. */
    default void failed(Node node, int attempt, Failure failure, @Nullable Duration retryIn) {}
}
