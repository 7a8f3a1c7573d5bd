package dev.slotrun.app.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.JsonText;
import dev.slotrun.models.Tokens;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.NodeOutline;
import dev.slotrun.relay.RunState.NodeAttempt;
import dev.slotrun.relay.RunSummary;
import java.net.URLEncoder;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The wire shapes that several routes share. */
final class RunJson {
    private RunJson() {}

    static Map<String, Object> summary(RunSummary run) {
        Map<String, Object> json = JsonText.object(
                "run_id", run.id(),
                "status", run.status().name().toLowerCase(Locale.ROOT),
                "terminal", run.status().isTerminal(),
                "version", run.version(),
                "function", run.function(),
                "user_id", run.user(),
                "run_folder", run.folder(),
                "started_at", run.startedAt());
        putIfSet(json, "finished_at", run.finishedAt());
        putIfSet(json, "error", run.error());
        return json;
    }

    static Map<String, Object> attempt(NodeAttempt attempt) {
        Failure failure = attempt.failure();
        String status = attempt.route() != null
                ? "completed"
                : failure == null ? "running" : failure.kind().usesAnAttempt() ? "failed" : "interrupted";
        Map<String, Object> json = JsonText.object(
                "step_id", attempt.nodeId(),
                "attempt", attempt.number(),
                "status", status,
                "started_at", attempt.startedAt());
        putIfSet(json, "finished_at", attempt.finishedAt());
        putIfSet(json, "route_id", attempt.branchRoute());
        putIfSet(json, "error", failure == null ? null : failure.message());
        putUsage(json, List.of(attempt));
        return json;
    }

    /** Adds the sum of these attempts' calls of models, if they made any. */
    static void putUsage(Map<String, Object> json, List<NodeAttempt> attempts) {
        List<Tokens> calls =
                attempts.stream().flatMap(attempt -> attempt.calls().stream()).toList();
        if (!calls.isEmpty()) {
            Map<String, Object> usage = tokens(calls.stream().reduce(Tokens.NONE, Tokens::plus));
            usage.put("model_calls", calls.size());
            json.put("usage", usage);
        }
    }

    static Map<String, Object> tokens(Tokens tokens) {
        return JsonText.object(
                "input_tokens", tokens.input(),
                "cached_input_tokens", tokens.cachedInput(),
                "output_tokens", tokens.output());
    }

    static Map<String, Object> node(NodeOutline node) {
        return JsonText.object(
                "step_id", node.id(),
                "kind", node.kind(),
                "title", node.title(),
                "description", node.description(),
                "next", node.next().stream().map(RunJson::edge).toList());
    }

    private static Map<String, Object> edge(NodeOutline.Edge edge) {
        Map<String, Object> json = JsonText.object("step_id", edge.target());
        putIfSet(json, "route_id", edge.routeId());
        putIfSet(json, "route_name", edge.routeName());
        return json;
    }

    static String url(RunSummary run) {
        return "/api/relays/" + URLEncoder.encode(run.relayId(), UTF_8).replace("+", "%20") + "/runs/" + run.id();
    }

    static void putIfSet(Map<String, Object> json, String name, @Nullable Object value) {
        if (value != null) {
            json.put(name, value);
        }
    }
}
