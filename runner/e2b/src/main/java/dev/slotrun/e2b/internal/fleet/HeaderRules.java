package dev.slotrun.e2b.internal.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.http.Fields;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** {@code network.rules}: for each domain, the headers to set. The limits are E2B's. */
public final class HeaderRules {
    private static final int MAX_DOMAINS = 10;
    private static final int MAX_HEADERS = 20;
    private static final int MAX_VALUE_BYTES = 2048;
    private static final Pattern NAME = Pattern.compile("[\\w!#$%&'*+.^`|~-]{1,64}");
    /** These say where a request goes, or where it ends. */
    private static final Pattern FIXED =
            Pattern.compile("(?i)host|content-length|transfer-encoding|connection|upgrade");

    private HeaderRules() {}

    static Map<String, Map<String, String>> parse(Fields network) {
        Fields rules = network.object("rules");
        Map<String, Map<String, String>> headers = new LinkedHashMap<>();
        for (String domain : rules.unknown()) {
            List<Fields> listed = rules.objects(domain);
            if (domain.equals("*") || Outbound.domain(domain).isEmpty()) {
                throw Refusals.invalid(
                        rules.pathOf(domain) + " is no domain; write one like api.example.com or *.example.com");
            } else if (listed.size() > 1 || headers.size() == MAX_DOMAINS) {
                throw Refusals.invalid("network.rules takes up to " + MAX_DOMAINS + " domains, with one rule each");
            }
            headers.put(domain, listed.isEmpty() ? Map.of() : headersOf(listed.getFirst()));
        }
        return headers;
    }

    private static Map<String, String> headersOf(Fields rule) {
        Fields transform = rule.object("transform");
        Map<String, String> headers = transform.object("headers").asTexts();
        List.of(rule, transform).forEach(Fields::refuseOthers);
        if (headers.size() > MAX_HEADERS) {
            throw Refusals.invalid(transform.pathOf("headers") + " has over " + MAX_HEADERS + " headers; send fewer");
        }
        headers.forEach((name, value) -> {
            if (!NAME.matcher(name).matches() || FIXED.matcher(name).matches()) {
                throw Refusals.invalid("a rule cannot set the header '%.100s'; leave it out".formatted(name));
            } else if (value.getBytes(UTF_8).length > MAX_VALUE_BYTES || !fitsAHeader(value)) {
                throw Refusals.invalid("the value of the header %s must be one line of up to %d bytes"
                        .formatted(name, MAX_VALUE_BYTES));
            }
        });
        return headers;
    }

    public static boolean fitsAHeader(String value) {
        return value.chars().noneMatch(c -> (c < ' ' && c != '\t') || c == 0x7f);
    }

    /** In the form that they came in. */
    public static Map<String, Object> view(Outbound outbound) {
        Map<String, Object> view = new LinkedHashMap<>();
        outbound.headers()
                .forEach((domain, headers) -> view.put(
                        domain,
                        headers.isEmpty() ? List.of() : List.of(Map.of("transform", Map.of("headers", headers)))));
        return view;
    }
}
