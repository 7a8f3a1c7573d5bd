package dev.slotrun.relay.internal.run;

import dev.slotrun.Cancellation;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.spi.Admission;

/** May hold a run back before each attempt of a script or an agent. */
public interface Pacer {
    /** May wait until there is room for an attempt. False leaves the run as it is, or stopped if it was cancelled. */
    boolean awaitTurn(Node node);

    /** Follows each turn that was given, once the attempt is in the store. It may come from any thread. */
    void endTurn(Node node);

    /** For a run that has the runner to itself: a loop starts no more scripts than that can run. */
    static Pacer within(int scripts, Cancellation cancellation) {
        var places = new Admission(Integer.MAX_VALUE, Integer.MAX_VALUE);
        return new Pacer() {
            @Override
            public boolean awaitTurn(Node node) {
                return places.enter(
                        "", () -> node instanceof Node.Script ? scripts : Integer.MAX_VALUE, true, cancellation);
            }

            @Override
            public void endTurn(Node node) {
                places.leave("");
            }
        };
    }
}
