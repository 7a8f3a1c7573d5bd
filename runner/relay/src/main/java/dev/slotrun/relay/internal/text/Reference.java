package dev.slotrun.relay.internal.text;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A place in the run's input or in a node's value.
 *
 * @param nodeId null for the input
 */
public record Reference(@Nullable String nodeId, List<String> path) {

    /** Reads what stands between the braces. */
    static Optional<Reference> parse(String text) {
        List<String> parts = List.of(text.strip().split("\\.", -1));
        if (parts.contains("")) {
            return Optional.empty();
        }
        if (parts.getFirst().equals("input")) {
            return Optional.of(new Reference(null, parts.subList(1, parts.size())));
        }
        if (parts.size() >= 3 && parts.get(0).equals("steps") && parts.get(2).equals("output")) {
            return Optional.of(new Reference(parts.get(1), parts.subList(3, parts.size())));
        }
        return Optional.empty();
    }

    /** The dotted name of the value that the first {@code depth} keys lead to. */
    String name(int depth) {
        String root = nodeId == null ? "input" : "steps." + nodeId + ".output";
        return depth == 0 ? root : root + "." + String.join(".", path.subList(0, depth));
    }

    @Override
    public String toString() {
        return "{{" + name(path.size()) + "}}";
    }
}
