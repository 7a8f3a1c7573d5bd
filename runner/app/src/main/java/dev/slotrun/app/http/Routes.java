package dev.slotrun.app.http;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.eclipse.jetty.http.pathmap.UriTemplatePathSpec;

/** The table of routes. The first that fits answers. Everything under {@code /api} needs the token. */
public final class Routes {
    private record Entry(String method, UriTemplatePathSpec path, Route route) {}

    private final List<Entry> entries = new ArrayList<>();

    /** {@code template} is like {@code /api/relays/{id}/runs}. A GET route answers HEAD too. */
    public void add(String method, String template, Route route) {
        entries.add(new Entry(method, new UriTemplatePathSpec(template), route));
    }

    void dispatch(Exchange exchange) throws IOException {
        String method = exchange.method().equals("HEAD") ? "GET" : exchange.method();
        String path = exchange.path();
        for (Entry entry : entries) {
            if (entry.method().equals(method) && entry.path().matches(path)) {
                exchange.setPathParameters(entry.path().getPathParams(path));
                entry.route().answer(exchange);
                return;
            }
        }
        String allowed = entries.stream()
                .filter(entry -> entry.path().matches(path))
                .map(Entry::method)
                .collect(Collectors.joining(", "));
        if (allowed.isEmpty()) {
            throw new HttpError(404, "no such route");
        }
        exchange.setHeader("Allow", allowed);
        throw new HttpError(405, "this route takes " + allowed);
    }
}
