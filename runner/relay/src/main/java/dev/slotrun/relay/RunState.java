package dev.slotrun.relay;

import dev.slotrun.models.Tokens;
import dev.slotrun.relay.spi.Flow;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A run with every attempt at its nodes, in the order in which they started. The last attempt of a completed run is
 * the output node's.
 */
public record RunState(RunSummary summary, List<NodeAttempt> attempts) {

    /**
     * One try at one node. While it runs, its end, route and failure are null; then either the route or the failure is set.
     *
     * @param route the one that the finished node took: a branch's route id, else {@code Flow.ONLY_ROUTE}
     * @param calls what the provider counted for each call that an agent has made so far
     */
    public record NodeAttempt(
            String nodeId,
            int number,
            Instant startedAt,
            @Nullable Instant finishedAt,
            @Nullable String route,
            @Nullable Failure failure,
            List<Tokens> calls) {

        /** Null unless this attempt finished a branch. */
        public @Nullable String branchRoute() {
            return Flow.ONLY_ROUTE.equals(route) ? null : route;
        }
    }
}
