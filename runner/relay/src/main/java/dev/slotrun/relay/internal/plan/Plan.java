package dev.slotrun.relay.internal.plan;

import dev.slotrun.relay.engine.Flow;
import dev.slotrun.relay.engine.Retry;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A Relay's nodes, in the order of its file. The first is the start.
 *
 * @param fingerprint differs whenever the plan's content or its output node does; layout and key order do not count
 */
public record Plan(List<Node> nodes, String outputId, String fingerprint, Trial trial) {
    public Plan(List<Node> nodes, String outputId, String fingerprint) {
        this(nodes, outputId, fingerprint, Trial.NONE);
    }

    public Plan with(Trial changed) {
        Trial.Only only = changed.only();
        return only == null
                ? new Plan(nodes, outputId, fingerprint, changed)
                : new Plan(nodes, only.node(), Trial.OF_ONE_NODE + fingerprint, changed);
    }

    public Node node(String id) {
        return nodes.stream()
                .filter(node -> node.id().equals(id))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("the plan has no node '" + id + "'"));
    }

    public Flow flow() {
        if (trial.only() != null) {
            return straightTo(trial.only());
        }
        Map<String, Flow.Step> steps = new LinkedHashMap<>();
        nodes.forEach(node -> steps.put(node.id(), step(node)));
        return new Flow(nodes.getFirst().id(), outputId, steps);
    }

    private Flow straightTo(Trial.Only only) {
        Flow.Step own = step(node(only.node()));
        Map<String, String> exits = new LinkedHashMap<>(own.routes());
        exits.replaceAll((_, _) -> Flow.END);
        Map<String, Flow.Step> steps = new LinkedHashMap<>();
        steps.put(only.node(), new Flow.Step(exits, own.retry(), own.maxParallel()));
        String next = only.node();
        for (String id : only.before().reversed()) {
            steps.put(id, new Flow.Step(Map.of(Flow.ONLY_ROUTE, next), Retry.NEVER, 0));
            next = id;
        }
        return new Flow(next, only.node(), steps);
    }

    private static Flow.Step step(Node node) {
        Node.Loop loop = node.loop();
        // Items that take turns at the state do so in their order.
        int places =
                loop == null ? 0 : node instanceof Node.Script holder && holder.keepsState() ? 1 : loop.maxParallel();
        return switch (node) {
            case Node.Script script ->
                new Flow.Step(
                        Map.of(Flow.ONLY_ROUTE, script.next()), script.policy().retry(), places);
            case Node.Agent agent ->
                new Flow.Step(
                        Map.of(Flow.ONLY_ROUTE, agent.next()), agent.policy().retry(), places);
            case Node.Wait wait -> new Flow.Step(Map.of(Flow.ONLY_ROUTE, wait.next()), Retry.NEVER, places);
            case Node.Branch branch -> {
                Map<String, String> routes = new LinkedHashMap<>();
                branch.routes().forEach(route -> routes.put(route.id(), route.next()));
                yield new Flow.Step(routes, Retry.NEVER, places);
            }
        };
    }

    /** Every script, be it a node or a tool. */
    public List<Node.Script> scripts() {
        return nodes.stream().flatMap(node -> node.scripts().stream()).toList();
    }
}
