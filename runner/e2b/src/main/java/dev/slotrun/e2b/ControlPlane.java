package dev.slotrun.e2b;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The routes that take an API key. */
final class ControlPlane {
    private final ApiKeys keys;
    private final List<Entry> entries = new ArrayList<>();

    /** {@code id} is what stood for {@code {id}} in the path. */
    interface Route {
        void serve(Call call, String owner, String id) throws IOException;
    }

    private record Entry(Pattern pattern, Route route, List<String> parameters) {}

    ControlPlane(ApiKeys keys) {
        this.keys = keys;
    }

    /** The first route that matches is taken. {@code parameters} are all that its query may hold. */
    void add(String methodAndPath, Route route, String... parameters) {
        entries.add(new Entry(Pattern.compile(methodAndPath.replace("{id}", "([^/]+)")), route, List.of(parameters)));
    }

    void serve(Call call) throws IOException {
        String owner = keys.ownerOf(call.header("X-API-KEY", ""))
                .orElseThrow(
                        () -> new ApiError("unauthenticated", "the API key is missing or unknown; set E2B_API_KEY"));
        call.chargeTo(owner);
        for (Entry entry : entries) {
            Matcher match = entry.pattern().matcher(call.route());
            if (match.matches()) {
                call.allowQuery(entry.parameters().toArray(String[]::new));
                entry.route().serve(call, owner, match.groupCount() > 0 ? Call.decode(match.group(1)) : "");
                return;
            }
        }
        throw ApiError.unsupported(call.route());
    }

    /** The page that the query asks for. It is keyed, not counted, so a removal between pages skips nothing. */
    static <T> List<T> page(Call call, Stream<T> items, Function<T, String> key, boolean ascending) {
        Comparator<String> order = ascending ? Comparator.naturalOrder() : Comparator.reverseOrder();
        int limit = (int) call.queryNumber("limit", 100, 1, 1000);
        String after = call.query("nextToken");
        if (!after.isEmpty() && !after.matches("[0-9]{15}[a-z0-9]+")) {
            throw ApiError.invalid("nextToken is not one that an earlier page gave");
        }
        List<T> rest = items.filter(item -> after.isEmpty() || order.compare(key.apply(item), after) > 0)
                .sorted(Comparator.comparing(key, order))
                .toList();
        if (rest.size() <= limit) {
            return rest;
        }
        call.setHeader("X-Next-Token", key.apply(rest.get(limit - 1)));
        return rest.subList(0, limit);
    }

    static String pageKey(long time, String id) {
        return String.format(Locale.ROOT, "%015d%s", time, id);
    }
}
