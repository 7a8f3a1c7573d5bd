package dev.slotrun.relay.internal.run;

import dev.slotrun.relay.internal.plan.Node;

/** May hold a run back before each attempt. */
public interface Pacer {
    Pacer NONE = new Pacer() {};

    /** May wait until there is room for an attempt. False leaves the run as it is, or stopped if it was cancelled. */
    default boolean awaitTurn(Node node) {
        return true;
    }

    /** Follows each turn that was given, once the attempt is in the store. */
    default void endTurn(Node node) {}
}
