package dev.slotrun.e2b.internal.fleet;

import dev.slotrun.egress.AddressBlock;
import dev.slotrun.egress.Egress;
import dev.slotrun.egress.HostRule;
import dev.slotrun.egress.Zone;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** What no sandbox reaches, whatever its own {@link Outbound} says. Only the operator opens some of it. */
public final class ClosedRanges {
    public static final String LIMIT_OF_ALLOW_HOST =
            "to sandboxes, --allow-host opens only private IPv4 addresses: no name, loopback or address of this host";

    private ClosedRanges() {}

    /** As the launcher takes them. It lets {@code opened} count among the private ranges alone. */
    static Map<String, Object> toMessage(Egress egress) {
        List<Map<String, Object>> opened = new ArrayList<>();
        if (egress.sharesHost()) {
            ipv4(Zone.PRIVATE).forEach(range -> opened.add(Map.of("block", range, "port", 0)));
        }
        for (HostRule rule : egress.openToAll()) {
            AddressBlock block = rule.block();
            if (block != null && block.isIpv4() && rule.opens() != Zone.PUBLIC) {
                opened.add(Map.of("block", block.toString(), "port", rule.port()));
            }
        }
        return Map.of("local", ipv4(Zone.LOCAL), "private", ipv4(Zone.PRIVATE), "opened", opened);
    }

    /** A sandbox has no IPv6. */
    private static List<String> ipv4(Zone zone) {
        return zone.ranges().stream()
                .filter(range -> AddressBlock.parse(range).isIpv4())
                .toList();
    }
}
