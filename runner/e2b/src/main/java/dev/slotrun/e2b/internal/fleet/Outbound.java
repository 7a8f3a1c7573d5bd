package dev.slotrun.e2b.internal.fleet;

import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.egress.AddressBlock;
import dev.slotrun.http.Fields;
import java.util.List;
import java.util.Map;

/** Where a sandbox may connect to. An allowed address wins over a denied one; {@link ClosedRanges} win over both. */
public record Outbound(boolean internet, List<String> allow, List<String> deny) {
    static final Outbound OPEN = new Outbound(true, List.of(), List.of());
    private static final int MAX_ENTRIES = 256;

    public static Outbound parse(boolean internet, Fields network) {
        return new Outbound(internet, blocks(network, "allowOut"), blocks(network, "denyOut"));
    }

    private static List<String> blocks(Fields network, String name) {
        List<String> blocks = network.texts(name);
        if (blocks.size() > MAX_ENTRIES) {
            throw Refusals.invalid(name + " holds more than " + MAX_ENTRIES + " entries; join them into blocks");
        }
        for (String block : blocks) {
            if (!isIpv4Block(block)) {
                throw Refusals.invalid(
                        "%s: '%s' is not an IPv4 address or block; domain names and IPv6 are not supported by Slotrun"
                                .formatted(name, block));
            }
        }
        return blocks;
    }

    /** The address and the prefix are read apart, since any address of a block may stand for it, as in 10.1.2.3/8. */
    private static boolean isIpv4Block(String text) {
        String address = text.split("/", 2)[0];
        try {
            AddressBlock.parse(address);
            AddressBlock.parse("0.0.0.0" + text.substring(address.length()));
            // By its spelling, because ::ffff:1.2.3.4 parses as IPv4.
            return !address.contains(":");
        } catch (IllegalArgumentException malformed) {
            return false;
        }
    }

    Map<String, Object> rules() {
        return Map.of("allow", allow, "deny", internet ? deny : List.of("0.0.0.0/0"));
    }
}
