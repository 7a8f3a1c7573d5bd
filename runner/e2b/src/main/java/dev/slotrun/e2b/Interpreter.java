package dev.slotrun.e2b;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What E2B's code interpreter serves on port 49999. The contexts live in the agent. */
final class Interpreter {
    static final int PORT = 49999;
    private static final Pattern CONTEXT = Pattern.compile("POST /contexts/([^/]+)/restart|DELETE /contexts/([^/]+)");

    private Interpreter() {}

    static void serve(Call call, Sandbox sandbox) throws IOException {
        // Some clients send only the traffic token when they manage contexts. Running code always needs the other.
        String trafficToken = sandbox.record().spec().access().trafficToken();
        if (!call.path().startsWith("/contexts")
                || !Wire.sameSecret(trafficToken, call.header("E2B-Traffic-Access-Token"))) {
            Envd.requireToken(call, sandbox);
        }
        Matcher context = CONTEXT.matcher(call.route());
        if (context.matches()) {
            String operation = context.group(1) == null ? "remove_context" : "restart_context";
            sandbox.ask(
                    operation,
                    "",
                    Map.of("context_id", Objects.requireNonNullElse(context.group(1), context.group(2))));
            call.sendEmpty(204);
            return;
        }
        switch (call.route()) {
            case "POST /execute" -> execute(call, sandbox);
            case "POST /contexts" -> {
                Fields body = call.fields();
                Map<String, String> request =
                        Map.of("language", body.text("language", ""), "cwd", body.text("cwd", ""));
                body.refuseOthers();
                call.sendJson(200, sandbox.ask("create_context", "", request));
            }
            case "GET /contexts" ->
                call.sendJson(200, sandbox.ask("list_contexts", "", Map.of()).path("contexts"));
            case "GET /health" -> call.sendJson(200, sandbox.ask("ping", "", Map.of()));
            default -> throw ApiError.unsupported(call.route());
        }
    }

    private static void execute(Call call, Sandbox sandbox) throws IOException {
        Fields body = call.largeFields();
        if (body.has("context_id") && body.has("language")) {
            throw ApiError.invalid("context_id and language exclude each other; send one");
        }
        Map<String, Object> request = Wire.object(
                "code", body.text("code"),
                "context_id", body.text("context_id", ""),
                "language", body.text("language", ""),
                "env_vars", body.variables("env_vars"));
        body.refuseOthers();
        try (Link link = sandbox.open("execute", "", request, 0)) {
            // The agent takes a closed link for an interrupt.
            call.watchForDisconnect(link::close);
            call.setHeader("Content-Type", "application/x-ndjson");
            JsonNode event;
            do {
                event = link.receiveJson();
                // Python's client also ends a line at these, and JSON may hold them unescaped.
                String line = new String(Wire.bytes(event), UTF_8)
                        .replace("\u0085", "\\u0085")
                        .replace("\u2028", "\\u2028")
                        .replace("\u2029", "\\u2029");
                call.write(ByteBuffer.wrap((line + "\n").getBytes(UTF_8)));
            } while (!event.path("type").asText().equals("end_of_execution"));
        }
    }
}
