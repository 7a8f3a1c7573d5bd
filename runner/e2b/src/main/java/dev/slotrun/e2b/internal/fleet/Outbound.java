package dev.slotrun.e2b.internal.fleet;

import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.egress.AddressBlock;
import dev.slotrun.egress.HostRule;
import dev.slotrun.http.Fields;
import java.net.InetAddress;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/**
 * Where a sandbox may connect to, stored as JSON with these names. What is allowed wins over what is denied; {@link
 * ClosedRanges} win over both.
 *
 * @param allow IPv4 addresses and blocks, and names
 * @param headers by domain, what is set in HTTPS requests. The records of earlier releases lack it.
 */
public record Outbound(
        boolean internet, List<String> allow, List<String> deny, Map<String, Map<String, String>> headers) {
    public static final int HTTP = 80;
    public static final int HTTPS = 443;
    static final Outbound OPEN = new Outbound(true, List.of(), List.of(), Map.of());
    private static final String EVERYWHERE = "0.0.0.0/0";
    private static final int MAX_ENTRIES = 256;

    public Outbound {
        headers = Objects.requireNonNullElse(headers, Map.of());
    }

    public static Outbound parse(boolean internet, Fields network) {
        var outbound = new Outbound(
                internet, entries(network, "allowOut"), entries(network, "denyOut"), HeaderRules.parse(network));
        if (!names(outbound.deny).isEmpty()) {
            throw Refusals.invalid(
                    "denyOut takes no domain names; deny " + EVERYWHERE + ", and name the others in allowOut");
        }
        if (!names(outbound.allow).isEmpty() && !outbound.denied().contains(EVERYWHERE)) {
            throw Refusals.invalid(
                    "allowOut has domain names, which mean nothing while all else is open; put ALL_TRAFFIC ("
                            + EVERYWHERE + ") in denyOut");
        }
        return outbound;
    }

    private static List<String> entries(Fields network, String name) {
        List<String> entries = network.texts(name);
        if (entries.size() > MAX_ENTRIES) {
            throw Refusals.invalid(name + " holds more than " + MAX_ENTRIES + " entries; join them into blocks");
        }
        for (String entry : entries) {
            if (block(entry).isEmpty() && domain(entry).isEmpty()) {
                throw Refusals.invalid(
                        "%s: '%.300s' is not an IPv4 address, a block or a domain name; ports and IPv6 are not supported by Slotrun"
                                .formatted(name, entry));
            }
        }
        return entries;
    }

    /** The address and the prefix are read apart, since any address of a block may stand for it, as in 10.1.2.3/8. */
    private static Optional<AddressBlock> block(String text) {
        String address = text.split("/", 2)[0];
        try {
            InetAddress any = AddressBlock.parse(address).first();
            int bits = AddressBlock.parse("0.0.0.0" + text.substring(address.length()))
                    .bits();
            // By its spelling, because ::ffff:1.2.3.4 parses as IPv4.
            return address.contains(":") ? Optional.empty() : Optional.of(new AddressBlock(any, bits));
        } catch (IllegalArgumentException malformed) {
            return Optional.empty();
        }
    }

    static Optional<HostRule> domain(String text) {
        try {
            return Optional.of(HostRule.parse(text)).filter(rule -> rule.block() == null && rule.port() == 0);
        } catch (IllegalArgumentException malformed) {
            return Optional.empty();
        }
    }

    private static List<HostRule> names(List<String> entries) {
        return entries.stream().flatMap(entry -> domain(entry).stream()).toList();
    }

    private static boolean holds(List<String> entries, InetAddress address) {
        return entries.stream()
                .flatMap(entry -> block(entry).stream())
                .anyMatch(one -> one.contains(AddressBlock.of(address)));
    }

    private List<String> denied() {
        return internet ? deny : List.of(EVERYWHERE);
    }

    public boolean allows(String name) {
        return names(allow).stream().anyMatch(rule -> rule.covers(name));
    }

    public boolean allows(InetAddress address) {
        return holds(allow, address) || !holds(denied(), address);
    }

    /** The name's own rule, or else that of the longest domain above it. */
    public Map<String, String> headersFor(String name) {
        return headers.keySet().stream()
                .flatMap(key ->
                        domain(key).filter(rule -> rule.covers(name)).map(rule -> Map.entry(rule.name(), key)).stream())
                .max(Comparator.comparingInt(rule -> rule.getKey().equals(name)
                        ? Integer.MAX_VALUE
                        : rule.getKey().length()))
                .map(rule -> headers.get(rule.getValue()))
                .orElse(Map.of());
    }

    /** The ports whose connections the service has to see. */
    public List<Integer> proxiedPorts() {
        if (!names(allow).isEmpty()) {
            return List.of(HTTP, HTTPS);
        }
        return headers.isEmpty() ? List.of() : List.of(HTTPS);
    }

    /** For the launcher's packet filter. */
    Map<String, Object> rules() {
        List<String> blocks =
                allow.stream().filter(entry -> block(entry).isPresent()).toList();
        return Map.of(
                "allow", blocks, "deny", denied(), "proxied", proxiedPorts(), "names", blocks.size() < allow.size());
    }
}
