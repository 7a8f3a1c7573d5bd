package dev.slotrun.egress;

import java.util.List;
import java.util.stream.Stream;

/**
 * The network that a command asks for.
 *
 * @param hosts what it reaches besides what its kind gives
 */
public record Network(Kind kind, List<HostRule> hosts) {
    /** The longest list of hosts. */
    public static final int MAX_HOSTS = 256;

    /** A loopback of its own, and nothing else. */
    public static final Network NONE = new Network(Kind.NONE, List.of());

    /** Its own loopback, public addresses, and what the runner opens to all. */
    public static final Network PUBLIC = new Network(Kind.PUBLIC, List.of());

    /** The host's own, with its loopback and its ports. */
    public static final Network HOST = new Network(Kind.HOST, List.of());

    /** What a command reaches before its list is counted. */
    public enum Kind {
        NONE,
        LISTED,
        PUBLIC,
        HOST
    }

    public Network {
        hosts = List.copyOf(hosts);
    }

    /** These hosts, and what the runner opens to all. Throws {@link IllegalArgumentException} for a faulty list. */
    public static Network only(List<String> entries) {
        if (entries.size() > MAX_HOSTS) {
            throw new IllegalArgumentException("the list has %d hosts, over the limit of %d; use wildcards or blocks"
                    .formatted(entries.size(), MAX_HOSTS));
        }
        return new Network(Kind.LISTED, entries.stream().map(HostRule::parse).toList());
    }

    /** All that this reaches, and those too. */
    public Network and(List<HostRule> more) {
        return kind == Kind.HOST
                ? this
                : new Network(
                        kind == Kind.NONE ? Kind.LISTED : kind,
                        Stream.concat(hosts.stream(), more.stream()).distinct().toList());
    }
}
