package dev.slotrun.relay.internal.load;

import dev.slotrun.spi.Safeguard;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Judges the fields that reading left unused: a near miss of a safeguard is a problem, and any other a warning. */
final class UnknownFields {
    /** AgentWorks has timeouts and limits of its own outside the nodes. */
    private static final List<Safeguard> OUTSIDE_NODES = List.of(Safeguard.NETWORK, Safeguard.HOSTS, Safeguard.CALLERS);

    private UnknownFields() {}

    /** Call once all of the file has been read. */
    static void judge(Element element) {
        element.items().forEach(UnknownFields::judge);
        for (Map.Entry<String, Element> member : element.members().entrySet()) {
            if (element.isKnown(member.getKey())) {
                judge(member.getValue());
            } else if (element.hasKnownFields() && member.getValue().isPresent()) {
                judge(member.getKey(), member.getValue(), element.isKnown("next_step_id") && element.isKnown("id"));
            }
        }
    }

    private static void judge(String name, Element field, boolean inNode) {
        Optional<Safeguard> meant = Safeguard.meantBy(name, inNode ? Safeguard.all() : OUTSIDE_NODES);
        if (meant.isPresent()) {
            field.report("'%s' would protect nothing here".formatted(name), remedy(meant.get()));
        } else if (field.token().isScalarValue()
                || !field.members().isEmpty()
                || !field.items().isEmpty()) {
            field.warn(
                    "Slotrun does not know '%.80s', and ignores it".formatted(name),
                    "check its spelling and its place");
        }
    }

    private static String remedy(Safeguard meant) {
        return switch (meant) {
            case NETWORK -> "write \"deny_network\": true in each script that is to have no network";
            case HOSTS -> "write \"allow_hosts\": [...] in each script that is to reach only those";
            case LIMITS, SCHEMA -> "write \"%s\"".formatted(meant.field());
            case TIMEOUT -> "write \"timeout_seconds\"";
            case MEMORY, PROCESSES, CPUS, TMP, WRITTEN ->
                "write \"limits\": {\"%s\": ...} in a script".formatted(meant.field());
            case CALLERS -> "write \"allowed_callers\" inside a trigger's \"function\" in workflow.json";
            case GUARD, READ, WRITE, BLOCK, BLOCK_WRITE -> "a node takes no " + meant.field() + ", so remove it";
        };
    }
}
