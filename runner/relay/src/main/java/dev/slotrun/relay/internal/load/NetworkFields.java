package dev.slotrun.relay.internal.load;

import com.fasterxml.jackson.core.JsonToken;
import dev.slotrun.egress.HostRule;
import dev.slotrun.egress.Network;
import java.util.ArrayList;
import java.util.List;

/** Reads a script's {@code deny_network} and {@code allow_hosts}. */
final class NetworkFields {
    private NetworkFields() {}

    /** A release that is older than the field may hold anything there, and then reaches only what is well formed. */
    static Network read(Element step, boolean strict) {
        boolean denied = step.get("deny_network").flag(false);
        Element list = step.get("allow_hosts");
        List<Element> entries = strict ? list.array() : list.items();
        if (strict && denied && !entries.isEmpty()) {
            list.report("the script has deny_network too", "remove one of them");
        }
        if (strict && entries.size() > Network.MAX_HOSTS) {
            list.report("it has over %d hosts, the limit".formatted(Network.MAX_HOSTS), "use wildcards or blocks");
        }
        List<HostRule> hosts = new ArrayList<>();
        for (Element entry : entries.subList(0, Math.min(entries.size(), Network.MAX_HOSTS))) {
            try {
                hosts.add(HostRule.parse(entry.token() == JsonToken.VALUE_STRING ? entry.scalar() : ""));
            } catch (IllegalArgumentException malformed) {
                if (strict) {
                    String fault = String.valueOf(malformed.getMessage());
                    entry.report(fault.replace("; " + HostRule.FORMS, ""), HostRule.FORMS);
                }
            }
        }
        return denied ? Network.NONE : list.isPresent() ? new Network(Network.Kind.LISTED, hosts) : Network.PUBLIC;
    }
}
