package dev.slotrun.e2b;

import java.io.IOException;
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
        routes.add("GET /sandboxes", (call, owner, _) -> listRunning(call, owner), "metadata");
        routes.add(
                "GET /v2/sandboxes",
                (call, owner, _) -> list(call, owner),
                "metadata",
                "state",
                "limit",
                "nextToken",
                "template",
                "startedAfter",
                "order");
        routes.add("GET /sandboxes/metrics", (call, owner, _) -> latestMetrics(call, owner), "sandbox_ids");
        routes.add(
                "GET /sandboxes/{id}",
                (call, owner, id) ->
                        call.sendJson(200, views.detail(fleet.owned(owner, id).record())));
        routes.add("GET /sandboxes/{id}/metrics", this::metrics, "start", "end");
        routes.add("GET /sandboxes/{id}/logs", this::logs, "start", "limit");
        routes.add("GET /v2/sandboxes/{id}/logs", this::searchLogs, "cursor", "limit", "direction", "level", "search");
    }

    private Stream<SandboxRecord> matching(Call call, String owner) {
        // The clients encode each key and value, then the pairs as a query, then that as a parameter.
        Map<String, String> wanted = new HashMap<>();
        Call.parseQuery(call.query("metadata"))
                .forEach((key, values) -> wanted.put(unescape(key), unescape(values.getFirst())));
        return fleet.existing()
                .map(Sandbox::record)
                .filter(sandbox -> sandbox.owner().equals(owner))
                .filter(sandbox -> sandbox.spec().metadata().entrySet().containsAll(wanted.entrySet()));
    }

    private static String unescape(String text) {
        return Call.decode(text.replace("+", "%2B"));
    }

    private void listRunning(Call call, String owner) throws IOException {
        call.sendJson(
                200,
                matching(call, owner)
                        .filter(sandbox -> sandbox.state() == SandboxRecord.State.RUNNING)
                        .sorted(Comparator.comparingLong(SandboxRecord::startedAt)
                                .reversed())
                        .map(Views::listed)
                        .toList());
    }

    private void list(Call call, String owner) throws IOException {
        List<String> states = call.queryList("state");
        states.forEach(state -> choice("state", state, List.of("running", "paused")));
        String template = call.query("template");
        long startedAfter = startedAfter(call.query("startedAfter"));
        Stream<SandboxRecord> found = matching(call, owner)
                .filter(sandbox -> states.isEmpty() || states.contains(Views.state(sandbox)))
                .filter(sandbox ->
                        template.isEmpty() || sandbox.spec().template().equals(template))
                .filter(sandbox -> sandbox.startedAt() >= startedAfter);
        boolean ascending = choice("order", call.query("order"), List.of("desc", "asc")) == 1;
        List<SandboxRecord> page =
                ControlPlane.page(call, found, one -> ControlPlane.pageKey(one.startedAt(), one.id()), ascending);
        call.sendJson(200, page.stream().map(Views::listed).toList());
    }

    private static long startedAfter(String text) {
        try {
            return text.isEmpty() ? 0 : OffsetDateTime.parse(text).toInstant().toEpochMilli();
        } catch (DateTimeException | ArithmeticException error) {
            throw ApiError.invalid("startedAfter must be a time such as 2030-01-31T12:00:00Z");
        }
    }

    /** The value's place among the choices. The first is the default. */
    private static int choice(String name, String value, List<String> choices) {
        if (!value.isEmpty() && !choices.contains(value)) {
            throw ApiError.invalid(name + " must be one of " + String.join(", ", choices));
        }
        return Math.max(0, choices.indexOf(value));
    }

    private void latestMetrics(Call call, String owner) throws IOException {
        Map<String, Object> latest = new TreeMap<>();
        for (String id : Set.copyOf(call.queryList("sandbox_ids"))) {
            fleet.find(id)
                    .filter(sandbox ->
                            sandbox.isRunning() && sandbox.record().owner().equals(owner))
                    .ifPresent(sandbox -> latest.put(id, Views.metric(sandbox.record(), sandbox.measure())));
        }
        call.sendJson(200, Map.of("sandboxes", latest));
    }

    private void metrics(Call call, String owner, String id) throws IOException {
        long start = call.queryNumber("start", 0, 0, Long.MAX_VALUE);
        long end = call.queryNumber("end", Long.MAX_VALUE, 0, Long.MAX_VALUE);
        Sandbox sandbox = fleet.owned(owner, id);
        List<Samples.Sample> samples = new ArrayList<>(sandbox.samples.all());
        if (sandbox.isRunning()) {
            samples.add(sandbox.measure());
        }
        call.sendJson(
                200,
                samples.stream()
                        .filter(sample -> sample.time() / 1000 >= start && sample.time() / 1000 <= end)
                        .map(sample -> Views.metric(sandbox.record(), sample))
                        .toList());
    }

    private void logs(Call call, String owner, String id) throws IOException {
        long start = call.queryNumber("start", 0, 0, Long.MAX_VALUE);
        List<Sandbox.LogLine> lines = fleet.owned(owner, id).logs().stream()
                .filter(line -> line.time() >= start)
                .limit(call.queryNumber("limit", 1000, 0, Integer.MAX_VALUE))
                .toList();
        List<Map<String, String>> plain = lines.stream()
                .map(line -> Map.of("timestamp", Wire.time(line.time()), "line", line.message()))
                .toList();
        call.sendJson(
                200,
                Map.of(
                        "logs",
                        plain,
                        "logEntries",
                        lines.stream().map(Views::logEntry).toList()));
    }

    private void searchLogs(Call call, String owner, String id) throws IOException {
        boolean backward = choice("direction", call.query("direction"), List.of("forward", "backward")) == 1;
        long cursor = call.queryNumber("cursor", backward ? Long.MAX_VALUE : 0, 0, Long.MAX_VALUE);
        int level = choice("level", call.query("level"), LEVELS);
        List<Sandbox.LogLine> all = fleet.owned(owner, id).logs();
        List<Map<String, Object>> found = (backward ? all.reversed() : all)
                .stream()
                        .filter(line -> backward ? line.time() <= cursor : line.time() >= cursor)
                        .filter(line -> LEVELS.indexOf(line.level()) >= level
                                && line.message().contains(call.query("search")))
                        .limit(call.queryNumber("limit", 1000, 0, 1000))
                        .map(Views::logEntry)
                        .toList();
        call.sendJson(200, Map.of("logs", found));
    }
}
