package dev.slotrun.temporal.internal.run;

import dev.slotrun.relay.Failure;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.temporal.internal.store.Content;
import dev.slotrun.temporal.internal.store.Tree;
import org.jspecify.annotations.Nullable;

/** What a run's journal holds. All of it is stored: fields may be added, but never renamed. */
public final class Entries {
    private Entries() {}

    /**
     * An attempt has begun.
     *
     * @param position how many nodes come before this one on the run's path
     * @param after the attempt that finished the node before this one
     * @param pass 1, and one more for each resume
     * @param delivery Temporal's count of the tries at this node's activity in this pass
     */
    public record Start(
            AttemptId id, int position, @Nullable AttemptId after, int pass, int delivery, String worker, long at) {

        public boolean isNewerThan(int otherPass, int otherDelivery) {
            return pass > otherPass || (pass == otherPass && delivery > otherDelivery);
        }
    }

    /**
     * An attempt has ended, with either a route and files, or a failure.
     *
     * @param log null if the attempt was lost; its pieces are then all that there is
     * @param artifacts the run's artifact versions so far, if it has any
     */
    public record End(
            long at,
            @Nullable String route,
            @Nullable Tree files,
            @Nullable Failure failure,
            @Nullable Content log,
            @Nullable Content artifacts) {

        static End lost(long at) {
            var failure = new Failure(Failure.Kind.INTERRUPTED, "its worker was lost", 0);
            return new End(at, null, null, failure, null, null);
        }
    }

    /** {@code end} is null while it runs. */
    public record Attempt(Start start, @Nullable End end) {}

    /** The run was resumed. */
    public record PassStart(long at) {}

    /** The run has ended, unless a later pass has started. */
    public record PassEnd(
            RunSummary.Status status, long at, @Nullable String error) {}
}
