package dev.slotrun.relay.internal.trial;

import dev.slotrun.base.NearMiss;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.plan.Plan;
import java.util.List;

/** Finds the node that a flag names. */
final class NodeChoice {
    private static final int MOST_LISTED = 30;

    private NodeChoice() {}

    static Node of(Plan plan, String flag, String id) {
        for (Node node : plan.nodes()) {
            if (node.id().equals(id)) {
                return node;
            }
            if (node.scripts().stream().anyMatch(tool -> tool.id().equals(id))) {
                throw refusal(flag, id, "it is a tool; name its agent, '%s'".formatted(node.id()));
            }
        }
        List<String> ids = plan.nodes().stream().map(Node::id).toList();
        String remedy = NearMiss.of(id, ids)
                .map("did you mean '%s'?"::formatted)
                .orElse(
                        ids.size() > MOST_LISTED
                                ? "`slotrun relay check` lists them"
                                : "its nodes are " + String.join(", ", ids));
        throw refusal(flag, id, "the plan has no such node; " + remedy);
    }

    static RelayException refusal(String flag, String id, String reason) {
        return new RelayException(RelayException.Reason.INVALID, "%s %.200s: %s".formatted(flag, id, reason));
    }
}
