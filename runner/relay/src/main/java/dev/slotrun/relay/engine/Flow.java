package dev.slotrun.relay.engine;

import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/**
 * The shape of a plan, and nothing else: small, plain data that can be stored or sent. It holds no value and reads no
 * file or clock, so a driver that replays its history reaches the same decisions.
 */
public record Flow(String start, String output, Map<String, Step> steps) {
    /** The target of the output node. */
    public static final String END = "end";

    /** The one route out of a node that is not a branch. */
    public static final String ONLY_ROUTE = "";

    /**
     * One node's place in the flow.
     *
     * @param routes from route id to the id of the node that it leads to
     * @param maxParallel how many items may be under way, if the node is a loop
     */
    public record Step(Map<String, String> routes, Retry retry, int maxParallel) {}

    /**
     * The first unfinished node on the path taken, or nothing if the run is complete.
     *
     * @param finished from the id of each finished node to the route that it took
     */
    public Optional<String> next(Map<String, String> finished) {
        String at = start;
        for (String route = finished.get(at); route != null; route = finished.get(at)) {
            at = Objects.requireNonNull(step(at).routes().get(route), "the plan has no such route");
        }
        return at.equals(END) ? Optional.empty() : Optional.of(at);
    }

    public Step step(String id) {
        return Objects.requireNonNull(steps.get(id), id);
    }
}
