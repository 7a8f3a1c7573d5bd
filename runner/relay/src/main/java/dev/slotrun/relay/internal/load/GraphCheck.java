package dev.slotrun.relay.internal.load;

import dev.slotrun.relay.engine.Flow;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.text.Reference;
import dev.slotrun.relay.internal.text.Template;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;

/** Notes how the nodes of a plan point at each other, then checks that they form a graph that can run. */
final class GraphCheck {
    private final Map<String, Vertex> vertices = new LinkedHashMap<>();

    /** Whether every edge is known. If not, a node that seems cut off may only be the victim of another mistake. */
    private boolean complete = true;

    /** One node's links, each with the place where it was written. */
    final class Vertex {
        private final Node.Header header;
        private final Element step;
        private final List<Element> edges = new ArrayList<>();
        private final List<Element> dependencies = new ArrayList<>();
        private final List<Map.Entry<Element, Reference>> references = new ArrayList<>();
        private final List<Vertex> sources = new ArrayList<>();
        private boolean hasItems;

        private Vertex(Node.Header header, Element step) {
            this.header = header;
            this.step = step;
        }

        String leadsTo(Element field) {
            String target = field.requiredText("name the next node, or \"end\" in the output node");
            if (target.isEmpty()) {
                leadsAnywhere();
            } else {
                edges.add(field);
            }
            return target;
        }

        void leadsAnywhere() {
            complete = false;
        }

        String dependsOn(Element field) {
            String entry = field.requiredText("name an earlier node or a file that one declares");
            if (!entry.isEmpty() && !entry.contains("/")) {
                dependencies.add(field);
            }
            return entry;
        }

        Template template(Element field) {
            Template template = Template.parse(
                    field.text(),
                    malformed -> field.report(
                            "in node '%s', %s is not a reference".formatted(header.id(), malformed),
                            "write {{input.field}} or {{steps.ID.output.field}}, or \\\\{{ for the braces themselves"));
            for (Reference reference : template.references()) {
                if (reference.isItem() && !hasItems) {
                    field.report(
                            "node '%s' uses %s, but has no item there".formatted(header.id(), reference),
                            "use it in the prompts of a node with \"for_each\"");
                }
                references.add(Map.entry(field, reference));
            }
            return template;
        }

        /** From here on, its texts may refer to the item. */
        void loops() {
            hasItems = true;
        }

        private boolean isBranch() {
            return step.get("type").scalar().equals("branch");
        }

        private List<Vertex> targets() {
            return edges.stream()
                    .flatMap(edge -> Optional.ofNullable(vertices.get(edge.scalar())).stream())
                    .toList();
        }
    }

    Vertex add(Node.Header header, Element step) {
        Vertex vertex = new Vertex(header, step);
        if (header.id().isEmpty() || vertices.putIfAbsent(header.id(), vertex) != null) {
            complete = false;
        }
        return vertex;
    }

    void check(Optional<Element> outputId) {
        if (vertices.isEmpty()) {
            return;
        }
        vertices.values().forEach(this::link);
        outputId.ifPresent(this::checkOutput);
        checkCycles();
        Vertex start = vertices.values().iterator().next();
        Set<Vertex> reachable = beyond(start, Vertex::targets);
        reachable.add(start);
        for (Vertex vertex : vertices.values()) {
            if (complete && !reachable.contains(vertex)) {
                vertex.step
                        .get("id")
                        .report(
                                "node '%s' cannot be reached from the start, '%s'"
                                        .formatted(vertex.header.id(), start.header.id()),
                                "point a next_step_id at it, or remove it");
            }
            if (!vertex.references.isEmpty() || !vertex.dependencies.isEmpty()) {
                checkReads(vertex, complete && reachable.contains(vertex));
            }
        }
    }

    private void link(Vertex vertex) {
        for (Element edge : vertex.edges) {
            Vertex target = vertices.get(edge.scalar());
            if (target != null) {
                target.sources.add(vertex);
            } else if (!edge.scalar().equals(Flow.END)) {
                edge.reportUnknown("node", vertices.keySet());
                complete = false;
            }
        }
    }

    private void checkOutput(Element field) {
        String id = field.requiredText("name the node whose value is the Relay's result");
        Vertex output = vertices.get(id);
        if (output == null) {
            if (!id.isEmpty()) {
                field.reportUnknown("node", vertices.keySet());
            }
            return;
        }
        if (output.isBranch()) {
            field.report("'%s' is a branch, which has no value".formatted(id), "name a script or an agent");
            return;
        }
        for (Vertex vertex : vertices.values()) {
            for (Element edge : vertex.edges) {
                boolean ends = edge.scalar().equals(Flow.END);
                if (vertex.equals(output) && !ends) {
                    edge.report("the output node '%s' must come last".formatted(id), "set its next_step_id to \"end\"");
                } else if (!vertex.equals(output) && ends) {
                    edge.report(
                            "this path ends at '%s', before the output node".formatted(vertex.header.id()),
                            "lead it on to '%s'".formatted(id));
                }
            }
        }
    }

    /** A depth-first walk with its own stack, as a long chain would overflow the thread's. */
    private void checkCycles() {
        Set<Vertex> seen = new HashSet<>();
        for (Vertex root : vertices.values()) {
            var path = new LinkedHashMap<String, Iterator<Element>>();
            if (seen.add(root)) {
                path.put(root.header.id(), root.edges.iterator());
            }
            while (!path.isEmpty()) {
                Iterator<Element> edges = path.lastEntry().getValue();
                if (!edges.hasNext()) {
                    path.pollLastEntry();
                    continue;
                }
                Element edge = edges.next();
                String id = edge.scalar();
                Vertex target = vertices.get(id);
                if (path.containsKey(id)) {
                    List<String> loop = path.keySet().stream()
                            .dropWhile(other -> !other.equals(id))
                            .toList();
                    edge.report(
                            "this closes a cycle: %s -> %s".formatted(String.join(" -> ", loop), id),
                            "lead it to a later node; to repeat a node, use \"for_each\" or \"retry\"");
                } else if (target != null && seen.add(target)) {
                    path.put(id, target.edges.iterator());
                }
            }
        }
    }

    private void checkReads(Vertex reader, boolean orderIsKnown) {
        Set<Vertex> earlier = orderIsKnown ? beyond(reader, vertex -> vertex.sources) : Set.copyOf(vertices.values());
        List<Node.Header> readable = vertices.values().stream()
                .filter(vertex -> earlier.contains(vertex) && !vertex.equals(reader) && !vertex.isBranch())
                .map(vertex -> vertex.header)
                .toList();
        Set<String> choices = new LinkedHashSet<>();
        readable.forEach(header -> choices.add(header.id()));
        for (Map.Entry<Element, Reference> use : reader.references) {
            String id = use.getValue().nodeId();
            if (id != null && !choices.contains(id)) {
                use.getKey()
                        .report(
                                "node '%s' uses %s, but %s"
                                        .formatted(reader.header.id(), use.getValue(), whyUnreadable(id)),
                                Element.oneOf(choices));
            }
        }
        readable.forEach(header -> choices.addAll(header.declaredFiles()));
        for (Element dependency : reader.dependencies) {
            String entry = dependency.scalar();
            if (!choices.contains(entry)) {
                String reason = vertices.containsKey(entry)
                        ? whyUnreadable(entry)
                        : "no earlier node has that id or declares that file in its context_output";
                dependency.report(
                        "node '%s' depends on '%s', but %s".formatted(reader.header.id(), entry, reason),
                        Element.oneOf(choices));
            }
        }
    }

    private String whyUnreadable(String id) {
        Vertex vertex = vertices.get(id);
        if (vertex == null) {
            return "there is no node '%s'".formatted(id);
        }
        return vertex.isBranch()
                ? "'%s' is a branch, which has no value".formatted(id)
                : "'%s' cannot have run before it".formatted(id);
    }

    private static Set<Vertex> beyond(Vertex from, Function<Vertex, List<Vertex>> neighbours) {
        Set<Vertex> found = new HashSet<>();
        Deque<Vertex> open = new ArrayDeque<>(List.of(from));
        while (!open.isEmpty()) {
            for (Vertex neighbour : neighbours.apply(open.pop())) {
                if (found.add(neighbour)) {
                    open.push(neighbour);
                }
            }
        }
        return found;
    }
}
