package dev.slotrun.e2b.internal.fleet;

import dev.slotrun.egress.AddressBlock;
import dev.slotrun.egress.Egress;
import dev.slotrun.egress.HostRule;
import dev.slotrun.egress.Zone;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** What no sandbox reaches, whatever its own {@link Outbound} says. Only the operator opens some of it. */
public final class ClosedRanges {
    public static final String LIMIT_OF_ALLOW_HOST =
            "to sandboxes, --allow-host opens only private IPv4 addresses: no name, loopback or address of this host";

    private static final AddressBlock SANDBOXES_OWN = AddressBlock.parse("10.0.2.0/24");

    /** Port 0 is any. */
    private record Opening(AddressBlock block, int port) {}

    private ClosedRanges() {}

    /** As the launcher takes them. It lets {@code opened} count among the private ranges alone. */
    static Map<String, Object> toMessage(Egress egress) {
        List<Map<String, Object>> opened = opened(egress).stream()
                .map(one -> Map.<String, Object>of("block", one.block().toString(), "port", one.port()))
                .toList();
        return Map.of("local", ipv4(Zone.LOCAL), "private", ipv4(Zone.PRIVATE), "opened", opened);
    }

    /** The same judgement as the launcher's filter makes, for a connection that the service makes for a sandbox. */
    public static boolean areOpenAt(Egress egress, InetAddress address, int port) throws SocketException {
        AddressBlock one = AddressBlock.of(address);
        boolean open = switch (Zone.of(address)) {
            case PUBLIC -> true;
            case PRIVATE ->
                opened(egress).stream()
                        .anyMatch(hole -> hole.block().contains(one) && (hole.port() == 0 || hole.port() == port));
            case LOCAL -> false;
        };
        return open && one.isIpv4() && !SANDBOXES_OWN.contains(one) && !isOfHost(address, port);
    }

    /** A route can make an address the host's though no device has it. Connecting a datagram socket sends nothing. */
    private static boolean isOfHost(InetAddress address, int port) throws SocketException {
        try (DatagramSocket probe = new DatagramSocket()) {
            probe.connect(new InetSocketAddress(address, port));
            return address.equals(probe.getLocalAddress()) || NetworkInterface.getByInetAddress(address) != null;
        }
    }

    private static List<Opening> opened(Egress egress) {
        List<Opening> opened = new ArrayList<>();
        if (egress.sharesHost()) {
            ipv4(Zone.PRIVATE).forEach(range -> opened.add(new Opening(AddressBlock.parse(range), 0)));
        }
        for (HostRule rule : egress.openToAll()) {
            AddressBlock block = rule.block();
            if (block != null && block.isIpv4() && rule.opens() != Zone.PUBLIC) {
                opened.add(new Opening(block, rule.port()));
            }
        }
        return opened;
    }

    /** A sandbox has no IPv6. */
    private static List<String> ipv4(Zone zone) {
        return zone.ranges().stream()
                .filter(range -> AddressBlock.parse(range).isIpv4())
                .toList();
    }
}
