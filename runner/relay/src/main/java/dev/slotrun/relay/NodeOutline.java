package dev.slotrun.relay;

import dev.slotrun.relay.internal.plan.Node;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What a person is shown of a node. {@code kind} is {@code script}, {@code branch}, {@code agent} or {@code wait}. */
public record NodeOutline(
        String id,
        String kind,
        String title,
        String description,
        @Nullable String forEach,
        List<Edge> next) {

    /** A way out of a node. Only a branch's has a route. */
    public record Edge(
            String target,
            @Nullable String routeId,
            @Nullable String routeName) {}

    static NodeOutline of(Node node) {
        List<Edge> next = switch (node) {
            case Node.Script script -> List.of(new Edge(script.next(), null, null));
            case Node.Agent agent -> List.of(new Edge(agent.next(), null, null));
            case Node.Wait wait -> List.of(new Edge(wait.next(), null, null));
            case Node.Branch branch ->
                branch.routes().stream()
                        .map(route -> new Edge(route.next(), route.id(), route.name()))
                        .toList();
        };
        return new NodeOutline(
                node.id(),
                node.kind(),
                node.header().title(),
                node.header().description(),
                Optional.ofNullable(node.loop())
                        .map(loop -> loop.list().toString())
                        .orElse(null),
                next);
    }
}
