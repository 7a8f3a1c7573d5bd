package dev.slotrun.e2b.internal.control;

import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.e2b.E2bSettings;
import dev.slotrun.e2b.internal.fleet.Creation;
import dev.slotrun.e2b.internal.fleet.Fleet;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.fleet.Storage;
import dev.slotrun.e2b.internal.proxy.Secrets;
import dev.slotrun.e2b.internal.templates.Templates;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Route;
import dev.slotrun.http.Routes;
import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/** The routes that take an API key. */
public final class ControlPlane {
    private final Function<String, Optional<String>> ownerOfKey;
    private final Routes routes = new Routes();
    private final Routes signed = new Routes();

    /** {@code domain} is what sandboxes' host names end in. */
    public ControlPlane(
            Function<String, Optional<String>> ownerOfKey,
            Fleet fleet,
            Storage storage,
            Templates templates,
            Secrets secrets,
            ArtifactStore artifacts,
            E2bSettings.Size size,
            String domain) {
        this.ownerOfKey = ownerOfKey;
        Views views = new Views(domain);
        new LifecycleRoutes(fleet, new Creation(fleet, storage, templates.origins()), templates, views).addTo(this);
        new QueryRoutes(fleet, views).addTo(this);
        new StorageRoutes(fleet, storage, templates.catalog(), artifacts, size.diskMb()).addTo(this);
        new TemplateRoutes(templates, templates.catalog(), storage).addTo(this);
        new SecretRoutes(secrets).addTo(this);
        new BuildRoutes(templates).addTo(this);
    }

    /** The first route that fits is taken. Its user is the key's owner. {@code parameters} are all that its query may hold. */
    void add(String method, String template, Route route, String... parameters) {
        routes.add(method, template, exchange -> {
            exchange.query().allowOnly(parameters);
            route.answer(exchange);
        });
    }

    /** Adds a route that takes no key, and checks a signature in its URL. */
    void addSigned(String method, String template, Route route) {
        signed.add(method, template, route);
    }

    /** Adds a route that only looks, and answers with what {@code view} returns. */
    void show(String template, Function<Exchange, Object> view, String... parameters) {
        add("GET", template, exchange -> Wire.reply(exchange, 200, view.apply(exchange)), parameters);
    }

    public void serve(Exchange exchange) throws IOException {
        if (signed.answerLiterally(exchange)) {
            return;
        }
        exchange.actAs(ownerOfKey
                .apply(exchange.header("X-API-KEY", ""))
                .orElseThrow(
                        () -> Refusals.of("unauthenticated", "the API key is missing or unknown; set E2B_API_KEY")));
        if (!routes.answerLiterally(exchange)) {
            throw Refusals.unsupported(exchange.route());
        }
    }

    /** The caller's sandbox that the path names. */
    static Sandbox sandboxOf(Exchange exchange, Fleet fleet) {
        return fleet.owned(exchange.user(), exchange.pathParameter("id"));
    }

    /** The page that the query asks for. It is keyed, not counted, so a removal between pages skips nothing. */
    static <T> List<T> page(Exchange exchange, Stream<T> items, Function<T, String> key, boolean ascending) {
        Comparator<String> order = ascending ? Comparator.naturalOrder() : Comparator.reverseOrder();
        int limit = (int) exchange.query().number("limit", 100, 1, 1000);
        String after = exchange.query().text("nextToken");
        if (!after.isEmpty() && !after.matches("[0-9]{15}[a-z0-9]+")) {
            throw Refusals.invalid("nextToken is not one that an earlier page gave");
        }
        List<T> rest = items.filter(item -> after.isEmpty() || order.compare(key.apply(item), after) > 0)
                .sorted(Comparator.comparing(key, order))
                .toList();
        if (rest.size() <= limit) {
            return rest;
        }
        exchange.setHeader("X-Next-Token", key.apply(rest.get(limit - 1)));
        return rest.subList(0, limit);
    }

    static String pageKey(long time, String id) {
        return String.format(Locale.ROOT, "%015d%s", time, id);
    }
}
