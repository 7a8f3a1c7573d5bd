package dev.slotrun.e2b;

import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Where a sandbox may connect to. An allowed address wins over a denied one; the launcher keeps the host out of both. */
record Outbound(boolean internet, List<String> allow, List<String> deny) {
    private static final int MAX_ENTRIES = 256;
    private static final String BYTE = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])";
    private static final Pattern BLOCK = Pattern.compile("(" + BYTE + "\\.){3}" + BYTE + "(/(3[0-2]|[12]?[0-9]))?");

    static Outbound parse(boolean internet, Fields network) {
        return new Outbound(internet, blocks(network, "allowOut"), blocks(network, "denyOut"));
    }

    private static List<String> blocks(Fields network, String name) {
        List<String> blocks = network.texts(name);
        if (blocks.size() > MAX_ENTRIES) {
            throw ApiError.invalid(name + " holds more than " + MAX_ENTRIES + " entries; join them into blocks");
        }
        for (String block : blocks) {
            if (!BLOCK.matcher(block).matches()) {
                throw ApiError.invalid(
                        "%s: '%s' is not an IPv4 address or block; domain names and IPv6 are not supported by Slotrun"
                                .formatted(name, block));
            }
        }
        return blocks;
    }

    Map<String, Object> rules() {
        return Map.of("allow", allow, "deny", internet ? deny : List.of("0.0.0.0/0"));
    }
}
