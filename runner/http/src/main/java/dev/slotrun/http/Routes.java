package dev.slotrun.http;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.eclipse.jetty.http.pathmap.UriTemplatePathSpec;

/** The table of routes. The first that fits answers. */
public final class Routes implements Route {
    /** The path parameter of a route from {@link #addBelow}. */
    public static final String REST = "rest";

    private record Entry(String method, UriTemplatePathSpec path, Route route, boolean takesKeys, boolean takesRest) {
        /** An encoded slash would turn into a real one inside what a template takes for one name. */
        boolean matches(String target) {
            String head = headOf(target);
            return path.matches(head) && !head.contains("%2F") && !head.contains("%25");
        }

        /** The part that the template is for. */
        private String headOf(String target) {
            int end = 0;
            for (int names = takesRest ? path.getPathDepth() : Integer.MAX_VALUE; names > 0 && end >= 0; names--) {
                end = target.indexOf('/', end + 1);
            }
            return end < 0 ? target : target.substring(0, end);
        }

        void answer(Exchange exchange, String target) throws IOException {
            if (!takesKeys && exchange.bearer().isPresent()) {
                exchange.refuseAs(ErrorShape.JSON);
                throw new HttpError(
                        403,
                        "this route is the operator's, and a user's key does not reach it; send the service's token");
            }
            exchange.setPathParameters(parameters(target));
            route.answer(exchange);
        }

        Map<String, String> parameters(String target) {
            String head = headOf(target);
            Map<String, String> parameters = new HashMap<>(path.getPathParams(head));
            parameters.put(REST, target.substring(Math.min(target.length(), head.length() + 1)));
            return parameters;
        }
    }

    private final List<Entry> entries;
    private final boolean takesKeys;

    public Routes() {
        this(new ArrayList<>(), false);
    }

    private Routes(List<Entry> entries, boolean takesKeys) {
        this.entries = entries;
        this.takesKeys = takesKeys;
    }

    /** The same table. What is added through this is open to a {@link Bearer} too, and no other route is. */
    public Routes forUsers() {
        return new Routes(entries, true);
    }

    /** {@code template} is like {@code /api/relays/{id}/runs}. */
    public void add(String method, String template, Route route) {
        entries.add(new Entry(method, new UriTemplatePathSpec(template), route, takesKeys, false));
    }

    /** Takes a template's path and every path below it. What follows it is the parameter {@link #REST}, and may hold slashes. */
    public void addBelow(String method, String template, Route route) {
        entries.add(new Entry(method, new UriTemplatePathSpec(template), route, takesKeys, true));
    }

    /** For a protocol with conventions of its own: takes the method and the path as they were sent. False if none fits. */
    public boolean answerLiterally(Exchange exchange) throws IOException {
        for (Entry entry : entries) {
            if (entry.method().equals(exchange.method()) && entry.path().matches(exchange.rawPath())) {
                entry.answer(exchange, exchange.rawPath());
                return true;
            }
        }
        return false;
    }

    /** A GET route answers HEAD too. If none fits, that is a 404 or a 405. */
    @Override
    public void answer(Exchange exchange) throws IOException {
        String method = exchange.method().equals("HEAD") ? "GET" : exchange.method();
        String path = exchange.path();
        for (Entry entry : entries) {
            if (entry.method().equals(method) && entry.matches(path)) {
                entry.answer(exchange, path);
                return;
            }
        }
        String allowed = entries.stream()
                .filter(entry -> entry.matches(path))
                .map(Entry::method)
                .distinct()
                .collect(Collectors.joining(", "));
        if (allowed.isEmpty()) {
            throw new HttpError(404, "no such route");
        }
        exchange.setHeader("Allow", allowed);
        throw new HttpError(405, "this route takes " + allowed);
    }
}
