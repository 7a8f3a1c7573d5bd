package dev.slotrun.egress;

import java.net.InetAddress;
import java.util.List;

/** How closed an address is, from least to most. Whatever lies in no list here is public. */
public enum Zone {
    PUBLIC(),
    /** An organisation's own networks, and the IPv6 tunnels that can lead into them. */
    PRIVATE(
            "10.0.0.0/8",
            "100.64.0.0/10",
            "172.16.0.0/12",
            "192.168.0.0/16",
            "198.18.0.0/15",
            "fc00::/7",
            "64:ff9b:1::/48",
            "2001::/32",
            "2002::/16"),
    /**
     * Loopback, link-local, multicast and reserved ranges, and the clouds' metadata services that lie outside those. The
     * launcher adds the host's own addresses.
     */
    LOCAL(
            "0.0.0.0/8",
            "100.100.100.200/32",
            "127.0.0.0/8",
            "168.63.129.16/32",
            "169.254.0.0/16",
            "192.0.0.0/24",
            "224.0.0.0/3",
            "::/16",
            "fd00:ec2::/32",
            "fd20:ce::254/128",
            "fe80::/9",
            "ff00::/8");

    @SuppressWarnings("ImmutableEnumChecker") // It comes from List.of.
    private final List<String> ranges;

    Zone(String... ranges) {
        this.ranges = List.of(ranges);
    }

    /** Each as an address with a prefix length. */
    public List<String> ranges() {
        return ranges;
    }

    /** By its range alone. The host's own addresses are local too, whatever their range. */
    public static Zone of(InetAddress address) {
        return around(AddressBlock.of(address));
    }

    /** The most closed one that holds all of the block. */
    static Zone around(AddressBlock block) {
        return LOCAL.holds(block) ? LOCAL : PRIVATE.holds(block) ? PRIVATE : PUBLIC;
    }

    private boolean holds(AddressBlock block) {
        return ranges.stream().map(AddressBlock::parse).anyMatch(range -> range.contains(block));
    }
}
