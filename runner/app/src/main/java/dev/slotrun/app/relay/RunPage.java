package dev.slotrun.app.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.Text;
import dev.slotrun.http.Routes;
import java.util.List;

/** The files of the run page. They hold no data, so they need no token. */
final class RunPage {
    /** Trusted Types with no policy: the page cannot turn any string into markup, even by mistake. */
    private static final String POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
            + "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
            + "require-trusted-types-for 'script'; trusted-types 'none'";

    private RunPage() {}

    static void addTo(Routes routes) {
        add(routes, "/", "index.html", "text/html; charset=utf-8");
        add(routes, "/page/page.css", "page.css", "text/css; charset=utf-8");
        add(routes, "/page/icon.svg", "icon.svg", "image/svg+xml");
        for (String script : List.of("base.js", "graph.js", "flow.js", "run.js", "page.js")) {
            add(routes, "/page/" + script, script, "text/javascript; charset=utf-8");
        }
    }

    private static void add(Routes routes, String path, String name, String type) {
        byte[] content = Text.resource(RunPage.class, "page/" + name).getBytes(UTF_8);
        routes.add("GET", path, exchange -> {
            exchange.setHeader("Content-Security-Policy", POLICY);
            exchange.setHeader("Cache-Control", "no-cache");
            exchange.send(200, type, content);
        });
    }
}
