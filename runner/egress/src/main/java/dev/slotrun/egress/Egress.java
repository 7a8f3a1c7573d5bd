package dev.slotrun.egress;

import dev.slotrun.egress.Network.Kind;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/**
 * The operator's word on the network.
 *
 * @param sharesHost whether a command that asks for {@link Network#PUBLIC} gets the host's own network
 * @param openToAll what every command with a network reaches
 */
public record Egress(boolean sharesHost, List<HostRule> openToAll) {
    /** Public addresses only. */
    public static final Egress DEFAULT = new Egress(false, List.of());

    public Egress {
        openToAll = openToAll.stream().map(HostRule::trusted).toList();
    }

    /** What a command gets: no network, the host's, or a list that is complete. */
    public Network grant(Network asked) {
        return switch (asked.kind()) {
            case NONE, HOST -> asked;
            case LISTED -> asked.and(openToAll);
            case PUBLIC ->
                sharesHost
                        ? Network.HOST
                        : grant(new Network(Kind.LISTED, asked.hosts()).and(List.of(HostRule.ANY_PUBLIC)));
        };
    }

    /** A granted list, as the launcher's gate takes it. */
    public static Map<String, Object> toMessage(List<HostRule> rules) {
        return Map.of(
                "local", Zone.LOCAL.ranges(),
                "private", Zone.PRIVATE.ranges(),
                "rules", rules.stream().map(Egress::toMessage).toList());
    }

    private static Map<String, Object> toMessage(HostRule rule) {
        return Map.of(
                "name", rule.name(),
                "block", Objects.toString(rule.block(), ""),
                "port", rule.port(),
                "opens", rule.opens().name().toLowerCase(Locale.ROOT));
    }
}
