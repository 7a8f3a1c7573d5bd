package dev.slotrun.e2b.internal.control;

import dev.slotrun.base.JsonText;
import dev.slotrun.e2b.internal.proxy.Secrets;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import java.util.Map;
import java.util.stream.Stream;

/** The control plane's routes for secrets. */
record SecretRoutes(Secrets secrets) {

    void addTo(ControlPlane routes) {
        routes.add(
                "POST",
                "/secrets",
                exchange ->
                        Wire.reply(exchange, 201, view(secrets.create(exchange.user(), Wire.fields(exchange)), true)));
        routes.show("/secrets", this::list, "limit", "nextToken");
        routes.show(
                "/secrets/{id}",
                exchange -> view(
                        secretOf(exchange),
                        !exchange.query().text("includePlaceholder").equals("false")),
                "includePlaceholder");
        routes.add("POST", "/secrets/{id}", exchange -> {
            Secrets.Secret updated =
                    secrets.update(exchange.user(), exchange.pathParameter("id"), Wire.fields(exchange));
            Wire.reply(exchange, 200, view(updated, false));
        });
        routes.add("DELETE", "/secrets/{id}", exchange -> {
            secrets.delete(exchange.user(), secretOf(exchange));
            exchange.sendEmpty(204);
        });
    }

    private Secrets.Secret secretOf(Exchange exchange) {
        return secrets.owned(exchange.user(), exchange.pathParameter("id"));
    }

    private Object list(Exchange exchange) {
        Stream<Secrets.Secret> all = secrets.list(exchange.user()).stream();
        return ControlPlane.page(
                        exchange,
                        all,
                        one -> ControlPlane.pageKey(one.createdAt(), one.id().replace("_", "")),
                        false)
                .stream()
                .map(one -> view(one, true))
                .toList();
    }

    private static Map<String, Object> view(Secrets.Secret secret, boolean withPlaceholder) {
        Map<String, Object> view =
                JsonText.object("secretID", secret.id(), "name", secret.name(), "currentVersion", secret.version());
        view.putAll(Map.of("createdAt", Wire.time(secret.createdAt()), "updatedAt", Wire.time(secret.updatedAt())));
        view.putAll(Map.of("metadata", secret.metadata(), "randomizedPlaceholder", secret.randomized()));
        if (withPlaceholder) {
            view.put("placeholder", secret.placeholder());
        }
        return view;
    }
}
