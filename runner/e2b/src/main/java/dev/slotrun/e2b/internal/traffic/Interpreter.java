package dev.slotrun.e2b.internal.traffic;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.JsonText;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.EventStream;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Fields;
import java.io.IOException;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What E2B's code interpreter serves on port 49999. The contexts live in the agent. */
public final class Interpreter {
    public static final int PORT = 49999;
    private static final Pattern CONTEXT = Pattern.compile("POST /contexts/([^/]+)/restart|DELETE /contexts/([^/]+)");

    private Interpreter() {}

    public static void serve(Exchange exchange, Sandbox sandbox) throws IOException {
        // Some clients send only the traffic token when they manage contexts. Running code always needs the other.
        if (!exchange.rawPath().startsWith("/contexts") || !PortProxy.hasTrafficToken(exchange, sandbox)) {
            Envd.requireToken(exchange, sandbox);
        }
        Matcher context = CONTEXT.matcher(exchange.route());
        if (context.matches()) {
            String operation = context.group(1) == null ? "remove_context" : "restart_context";
            sandbox.ask(
                    operation,
                    "",
                    Map.of("context_id", Objects.requireNonNullElse(context.group(1), context.group(2))));
            exchange.sendEmpty(204);
            return;
        }
        switch (exchange.route()) {
            case "POST /execute" -> execute(exchange, sandbox);
            case "POST /contexts" -> {
                Fields body = Wire.fields(exchange);
                Map<String, String> request =
                        Map.of("language", body.text("language", ""), "cwd", body.text("cwd", ""));
                body.refuseOthers();
                Wire.reply(exchange, 200, sandbox.ask("create_context", "", request));
            }
            case "GET /contexts" ->
                Wire.reply(
                        exchange,
                        200,
                        sandbox.ask("list_contexts", "", Map.of()).path("contexts"));
            case "GET /health" -> Wire.reply(exchange, 200, sandbox.ask("ping", "", Map.of()));
            default -> throw Refusals.unsupported(exchange.route());
        }
    }

    private static void execute(Exchange exchange, Sandbox sandbox) throws IOException {
        Fields body = Wire.largeFields(exchange);
        if (body.has("context_id") && body.has("language")) {
            throw Refusals.invalid("context_id and language exclude each other; send one");
        }
        Map<String, Object> request = JsonText.object(
                "code", body.requiredText("code"),
                "context_id", body.text("context_id", ""),
                "language", body.text("language", ""),
                "env_vars", Wire.variables(body, "env_vars"));
        body.refuseOthers();
        try (Link link = sandbox.open("execute", "", request, 0)) {
            EventStream events = exchange.events("application/x-ndjson");
            // The agent takes a closed link for an interrupt.
            exchange.onDisconnect(link::close);
            JsonNode event;
            do {
                event = link.receiveJson();
                // Python's client also ends a line at these, and JSON may hold them unescaped.
                String line = new String(Wire.bytes(event), UTF_8)
                        .replace("\u0085", "\\u0085")
                        .replace("\u2028", "\\u2028")
                        .replace("\u2029", "\\u2029");
                events.send((line + "\n").getBytes(UTF_8));
            } while (!event.path("type").asText().equals("end_of_execution"));
        }
    }
}
