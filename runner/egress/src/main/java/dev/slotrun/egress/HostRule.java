package dev.slotrun.egress;

import java.net.IDN;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * One entry of a list of hosts.
 *
 * @param name a name, {@code *.} and a domain, or {@code *} for every name and address; empty if there is a block
 * @param port 0 for any
 * @param opens the most closed zone that it reaches
 */
public record HostRule(String name, @Nullable AddressBlock block, int port, Zone opens) {
    /** Every public host. */
    public static final HostRule ANY_PUBLIC = new HostRule("*", null, 0, Zone.PUBLIC);

    /** The remedy for a faulty entry. */
    public static final String FORMS =
            "write one like api.example.com, *.example.com:443, 127.0.0.1:5432, [::1]:5432 or 10.1.0.0/16";

    private static final int MAX_NAME_CHARS = 253;

    /** Throws {@link IllegalArgumentException} with the entry, its fault and the forms that there are. */
    public static HostRule parse(String entry) {
        try {
            return Syntax.read(entry.strip());
        } catch (IllegalArgumentException malformed) {
            throw new IllegalArgumentException(
                    "'%.300s' is not a host: %s; %s".formatted(entry, malformed.getMessage(), FORMS), malformed);
        }
    }

    /** An operator's names may lead anywhere. */
    public HostRule trusted() {
        return block == null && !name.equals("*") ? new HostRule(name, null, port, Zone.LOCAL) : this;
    }

    /** For a list that a caller may not use to open anything: wherever it leads, it reaches only public addresses. */
    public HostRule publicOnly() {
        return new HostRule(name, block, port, Zone.PUBLIC);
    }

    /** Whether it stands for this name, which is in lower case. {@code *.} takes any depth, and not the domain itself. */
    public boolean covers(String host) {
        return !host.isEmpty() && (name.startsWith("*") ? host.endsWith(name.substring(1)) : host.equals(name));
    }

    /** Whether it can only mean a place that is not public. */
    public boolean isPlainlyClosed() {
        return block == null ? name.equals("localhost") : Zone.around(block) != Zone.PUBLIC;
    }

    /** Apart, so that a command with no list compiles no pattern. */
    private static final class Syntax {
        private static final Pattern WITH_PORT = Pattern.compile("(?:\\[([^]]*:[^]]*)]|([^:]*))(?::([^:]*))?");
        private static final Pattern NUMERIC = Pattern.compile("(?is).*[:/].*|(?:.*\\.)?(?:\\d+|0x\\p{XDigit}*)");
        private static final Pattern LABEL = Pattern.compile("[a-z0-9_-]{1,63}");

        static HostRule read(String entry) {
            if (entry.length() > 2 * MAX_NAME_CHARS) {
                throw new IllegalArgumentException("it is too long");
            }
            if (entry.contains("://")) {
                throw new IllegalArgumentException("it is a URL");
            }
            Matcher parts = WITH_PORT.matcher(entry);
            boolean mayHavePort = parts.matches();
            String host = !mayHavePort ? entry : parts.group(parts.group(1) != null ? 1 : 2);
            int port = mayHavePort && parts.group(3) != null ? port(parts.group(3)) : 0;
            if (NUMERIC.matcher(host).matches()) {
                AddressBlock block = AddressBlock.parse(host);
                // A block does not name the more closed addresses that it happens to hold, such as the host's own.
                return new HostRule("", block, port, block.isOneAddress() ? Zone.LOCAL : Zone.around(block));
            }
            if (host.equals("*")) {
                return new HostRule(host, null, port, Zone.PUBLIC);
            }
            // Whoever can add a name below a domain could point it anywhere.
            return host.startsWith("*.")
                    ? new HostRule("*." + name(host.substring(2)), null, port, Zone.PUBLIC)
                    : new HostRule(name(host), null, port, Zone.PRIVATE);
        }

        private static int port(String digits) {
            int port = digits.matches("\\d{1,5}") ? Integer.parseInt(digits) : 0;
            if (port < 1 || port > 65535) {
                throw new IllegalArgumentException("its port is not 1 to 65535");
            }
            return port;
        }

        private static String name(String given) {
            String name = IDN.toASCII(given).toLowerCase(Locale.ROOT).replaceFirst("\\.$", "");
            for (String label : name.split("\\.", -1)) {
                if (!LABEL.matcher(label).matches() || name.length() > MAX_NAME_CHARS) {
                    throw new IllegalArgumentException("no DNS name is like it");
                }
            }
            return name;
        }
    }
}
