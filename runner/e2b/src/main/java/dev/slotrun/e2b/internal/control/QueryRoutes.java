package dev.slotrun.e2b.internal.control;

import dev.slotrun.e2b.internal.fleet.Fleet;
import dev.slotrun.e2b.internal.fleet.Samples;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.fleet.SandboxRecord;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Query;
import java.time.DateTimeException;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The control plane's routes that only look at sandboxes. */
record QueryRoutes(Fleet fleet, Views views) {
    private static final List<String> LEVELS = List.of("debug", "info", "warn", "error");

    void addTo(ControlPlane routes) {
        routes.show("/sandboxes", this::listRunning, "metadata");
        routes.show(
                "/v2/sandboxes",
                this::list,
                "metadata",
                "state",
                "limit",
                "nextToken",
                "template",
                "startedAfter",
                "order");
        routes.show("/sandboxes/metrics", this::latestMetrics, "sandbox_ids");
        routes.show(
                "/sandboxes/{id}",
                exchange -> views.detail(ControlPlane.sandboxOf(exchange, fleet).record()));
        routes.show("/sandboxes/{id}/metrics", this::metrics, "start", "end");
        routes.show("/sandboxes/{id}/logs", this::logs, "start", "limit");
        routes.show("/v2/sandboxes/{id}/logs", this::searchLogs, "cursor", "limit", "direction", "level", "search");
    }

    private Stream<SandboxRecord> matching(Exchange exchange) {
        // The clients encode each key and value, then the pairs as a query, then that as a parameter.
        Map<String, String> wanted = new HashMap<>();
        Query pairs = new Query(exchange.query().text("metadata"));
        pairs.names().forEach(key -> wanted.put(Query.unescape(key), Query.unescape(pairs.text(key))));
        return fleet.existing()
                .map(Sandbox::record)
                .filter(sandbox -> sandbox.owner().equals(exchange.user()))
                .filter(sandbox -> sandbox.spec().metadata().entrySet().containsAll(wanted.entrySet()));
    }

    private Object listRunning(Exchange exchange) {
        return matching(exchange)
                .filter(sandbox -> sandbox.state() == SandboxRecord.State.RUNNING)
                .sorted(Comparator.comparingLong(SandboxRecord::startedAt).reversed())
                .map(Views::listed)
                .toList();
    }

    private Object list(Exchange exchange) {
        List<String> states = exchange.query().list("state");
        states.forEach(state -> choice("state", state, List.of("running", "paused")));
        String template = exchange.query().text("template");
        long startedAfter = startedAfter(exchange.query().text("startedAfter"));
        Stream<SandboxRecord> found = matching(exchange)
                .filter(sandbox -> states.isEmpty() || states.contains(Views.state(sandbox)))
                .filter(sandbox -> List.of(
                                "", sandbox.spec().template(), sandbox.spec().alias())
                        .contains(template))
                .filter(sandbox -> sandbox.startedAt() >= startedAfter);
        boolean ascending = choice("order", exchange.query().text("order"), List.of("desc", "asc")) == 1;
        List<SandboxRecord> page =
                ControlPlane.page(exchange, found, one -> ControlPlane.pageKey(one.startedAt(), one.id()), ascending);
        return page.stream().map(Views::listed).toList();
    }

    private static long startedAfter(String text) {
        try {
            return text.isEmpty() ? 0 : OffsetDateTime.parse(text).toInstant().toEpochMilli();
        } catch (DateTimeException | ArithmeticException error) {
            throw Refusals.invalid("startedAfter must be a time such as 2030-01-31T12:00:00Z");
        }
    }

    /** The value's place among the choices. The first is the default. */
    private static int choice(String name, String value, List<String> choices) {
        if (!value.isEmpty() && !choices.contains(value)) {
            throw Refusals.invalid(name + " must be one of " + String.join(", ", choices));
        }
        return Math.max(0, choices.indexOf(value));
    }

    private Object latestMetrics(Exchange exchange) {
        Map<String, Object> latest = new TreeMap<>();
        for (String wanted : Set.copyOf(exchange.query().list("sandbox_ids"))) {
            fleet.find(wanted)
                    .filter(sandbox ->
                            sandbox.isRunning() && sandbox.record().owner().equals(exchange.user()))
                    .ifPresent(sandbox -> latest.put(wanted, Views.metric(sandbox.record(), sandbox.measure())));
        }
        return Map.of("sandboxes", latest);
    }

    private Object metrics(Exchange exchange) {
        long start = exchange.query().number("start", 0, 0, Long.MAX_VALUE);
        long end = exchange.query().number("end", Long.MAX_VALUE, 0, Long.MAX_VALUE);
        Sandbox sandbox = ControlPlane.sandboxOf(exchange, fleet);
        List<Samples.Sample> samples = new ArrayList<>(sandbox.samples.all());
        if (sandbox.isRunning()) {
            samples.add(sandbox.measure());
        }
        return samples.stream()
                .filter(sample -> sample.time() / 1000 >= start && sample.time() / 1000 <= end)
                .map(sample -> Views.metric(sandbox.record(), sample))
                .toList();
    }

    private Object logs(Exchange exchange) {
        long start = exchange.query().number("start", 0, 0, Long.MAX_VALUE);
        List<Sandbox.LogLine> lines = ControlPlane.sandboxOf(exchange, fleet).logs().stream()
                .filter(line -> line.time() >= start)
                .limit(exchange.query().number("limit", 1000, 0, Integer.MAX_VALUE))
                .toList();
        List<Map<String, String>> plain = lines.stream()
                .map(line -> Map.of("timestamp", Wire.time(line.time()), "line", line.message()))
                .toList();
        return Map.of(
                "logs", plain, "logEntries", lines.stream().map(Views::logEntry).toList());
    }

    private Object searchLogs(Exchange exchange) {
        boolean backward = choice("direction", exchange.query().text("direction"), List.of("forward", "backward")) == 1;
        long cursor = exchange.query().number("cursor", backward ? Long.MAX_VALUE : 0, 0, Long.MAX_VALUE);
        int level = choice("level", exchange.query().text("level"), LEVELS);
        List<Sandbox.LogLine> all = ControlPlane.sandboxOf(exchange, fleet).logs();
        List<Map<String, Object>> found = (backward ? all.reversed() : all)
                .stream()
                        .filter(line -> backward ? line.time() <= cursor : line.time() >= cursor)
                        .filter(line -> LEVELS.indexOf(line.level()) >= level
                                && line.message().contains(exchange.query().text("search")))
                        .limit(exchange.query().number("limit", 1000, 0, 1000))
                        .map(Views::logEntry)
                        .toList();
        return Map.of("logs", found);
    }
}
