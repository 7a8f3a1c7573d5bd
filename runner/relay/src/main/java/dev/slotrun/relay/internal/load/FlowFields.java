package dev.slotrun.relay.internal.load;

import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.text.Template;
import org.jspecify.annotations.Nullable;

/**
 * Reads a node's {@code for_each}, {@code max_parallel} and {@code keeps_state}.
 *
 * @param known false for a release that is older than these fields
 */
record FlowFields(boolean known) {
    private static final String FOR_EACH = "for_each";
    private static final String KEEPS_STATE = "keeps_state";
    private static final int USUAL_PARALLEL = 8;
    private static final int MOST_PARALLEL = 256;

    Node.@Nullable Loop loop(Element step, GraphCheck.Vertex vertex) {
        if (!known) {
            return null;
        }
        Element list = step.get(FOR_EACH);
        Element places = step.get("max_parallel");
        if (!list.isPresent()) {
            if (places.isPresent()) {
                places.warn("only a loop has 'max_parallel', so it is ignored", "add \"for_each\", or remove it");
            }
            return null;
        }
        Template template = vertex.template(list);
        vertex.loops();
        ArtifactFields.refuse(step, "is not for a loop, whose items would each make a version", ArtifactFields.COLLECT);
        int maxParallel = places.integer(1, MOST_PARALLEL, USUAL_PARALLEL);
        if (template.references().size() != 1 || !template.literals().stream().allMatch(String::isBlank)) {
            list.report(
                    "it must be one reference, and nothing else",
                    "name the list, such as \"{{steps.ID.output.rows}}\"");
            return null;
        }
        return new Node.Loop(template.references().getFirst(), maxParallel);
    }

    boolean keepsState(Element step) {
        return known && step.get(KEEPS_STATE).flag(false);
    }

    void refuseLoop(Element step, String reason) {
        if (known && step.get(FOR_EACH).isPresent()) {
            step.get(FOR_EACH).report("'%s' %s".formatted(FOR_EACH, reason), "move it to a script or an agent");
        }
    }

    void refuseState(Element step, String reason) {
        if (keepsState(step)) {
            ArtifactFields.refuse(step, reason, KEEPS_STATE);
        }
    }
}
