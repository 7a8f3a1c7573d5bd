package dev.slotrun.e2b.internal.control;

import dev.slotrun.base.JsonText;
import dev.slotrun.e2b.internal.templates.BuildLog;
import dev.slotrun.e2b.internal.templates.BuildRecord;
import dev.slotrun.e2b.internal.templates.Catalog;
import dev.slotrun.e2b.internal.templates.Templates;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** The control plane's routes that build a template. */
record BuildRoutes(Templates templates) {
    private static final int MAX_LINES = 100;

    void addTo(ControlPlane routes) {
        routes.add("POST", "/v3/templates", this::request);
        routes.add("GET", "/templates/{id}/files/{hash}", this::offerUpload);
        routes.addSigned("PUT", "/templates/{id}/files/{hash}", exchange -> {
            templates.upload(
                    exchange.pathParameter("id"),
                    exchange.pathParameter("hash"),
                    exchange.query(),
                    exchange.bodyStream());
            exchange.sendEmpty(200);
        });
        routes.add("POST", "/v2/templates/{id}/builds/{build}", exchange -> {
            templates.start(templateOf(exchange), exchange.pathParameter("build"), Wire.fields(exchange));
            exchange.sendEmpty(202);
        });
        routes.show("/templates/{id}/builds/{build}/status", this::status, "logsOffset", "limit");
    }

    private Catalog.Template templateOf(Exchange exchange) {
        return templates.catalog().owned(exchange.user(), exchange.pathParameter("id"));
    }

    private void request(Exchange exchange) throws IOException {
        BuildRecord build = templates.request(exchange.user(), Wire.fields(exchange));
        List<String> names = List.of(
                templates.catalog().owned(exchange.user(), build.template()).name());
        Map<String, Object> view =
                JsonText.object("templateID", build.template(), "buildID", build.id(), "public", false);
        view.putAll(Map.of("names", names, "aliases", names, "tags", build.tags()));
        Wire.reply(exchange, 202, view);
    }

    private void offerUpload(Exchange exchange) throws IOException {
        String id = templateOf(exchange).id();
        String hash = exchange.pathParameter("hash");
        boolean present = templates.files().has(exchange.user(), hash);
        String url = "%s/templates/%s/files/%s?%s"
                .formatted(exchange.origin(), id, hash, templates.files().permit(id, hash));
        Wire.reply(exchange, 201, Map.of("present", present, "url", url));
    }

    private Object status(Exchange exchange) {
        long offset = exchange.query().number("logsOffset", 0, 0, Integer.MAX_VALUE);
        long limit = exchange.query().number("limit", MAX_LINES, 0, MAX_LINES);
        BuildRecord build = templates.poll(templateOf(exchange), exchange.pathParameter("build"));
        Map<String, Object> view = JsonText.object(
                "templateID",
                build.template(),
                "buildID",
                build.id(),
                "status",
                build.status().word(),
                "logs",
                List.of());
        view.put(
                "logEntries",
                templates.logs(build, offset, limit).stream()
                        .map(BuildRoutes::entry)
                        .toList());
        if (build.failure() != null) {
            view.put("reason", build.failure());
        }
        return view;
    }

    private static Map<String, Object> entry(BuildLog.Line line) {
        return Map.of(
                "timestamp",
                Wire.time(line.time()),
                "level",
                line.level(),
                "message",
                line.message(),
                "step",
                line.step());
    }
}
