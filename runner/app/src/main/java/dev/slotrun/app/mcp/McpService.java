package dev.slotrun.app.mcp;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Cancellation;
import dev.slotrun.app.call.Calls;
import dev.slotrun.base.Budget;
import dev.slotrun.base.JsonText;
import dev.slotrun.egress.Egress;
import dev.slotrun.guidance.Guidance;
import dev.slotrun.http.HttpError;
import dev.slotrun.relay.RelayService;
import io.modelcontextprotocol.common.McpTransportContext;
import io.modelcontextprotocol.json.schema.JsonSchemaValidator;
import io.modelcontextprotocol.server.McpServer;
import io.modelcontextprotocol.server.McpStatelessServerFeatures.SyncResourceSpecification;
import io.modelcontextprotocol.server.McpStatelessServerFeatures.SyncToolSpecification;
import io.modelcontextprotocol.server.McpStatelessServerHandler;
import io.modelcontextprotocol.spec.McpSchema;
import io.modelcontextprotocol.spec.McpSchema.ErrorCodes;
import io.modelcontextprotocol.spec.McpSchema.JSONRPCResponse;
import io.modelcontextprotocol.spec.McpStatelessServerTransport;
import io.modelcontextprotocol.spec.ProtocolVersions;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/**
 * Answers one MCP message at a time, on its caller's thread. The SDK's server is made anew for each, since the tools
 * differ by user and with each release. Thread-safe.
 */
final class McpService {
    private static final byte[] NO_ARGUMENTS = "{}".getBytes(UTF_8);
    private static final String VERSION =
            Objects.toString(McpService.class.getPackage().getImplementationVersion(), "dev");

    private final Tool python;
    private final @Nullable RelayService relays;
    private final Map<Running, Cancellation> running = new ConcurrentHashMap<>();

    /** Ids are a client's own, so {@code session} tells one user's clients apart. */
    record Client(String user, String session) {}

    private record Running(Client client, Object id) {}

    /** Without {@code relays} there is only the one tool. */
    McpService(Calls calls, Egress egress, @Nullable RelayService relays) {
        python = new RunPython(calls, egress);
        this.relays = relays;
    }

    /** Nothing for a message that takes no answer. It changes the array. */
    Optional<Object> answer(Client client, Predicate<String> reachesRelay, byte[] json, Cancellation gone) {
        Map<String, Object> message;
        try {
            message = JsonText.readObjectKeeping(json, "params", "arguments");
        } catch (IOException malformed) {
            return Optional.of(unreadable(ErrorCodes.PARSE_ERROR, "send one JSON object: " + malformed.getMessage()));
        }
        Object id = message.get("id");
        Map<?, ?> params = message.get("params") instanceof Map<?, ?> given ? given : Map.of();
        if (!(message.get("method") instanceof String method)) {
            return message.containsKey("result") || message.containsKey("error")
                    ? Optional.empty()
                    : Optional.of(unreadable(ErrorCodes.INVALID_REQUEST, "the message has no method"));
        }
        if (id == null) {
            Object cancelled = params.get("requestId");
            if (method.equals("notifications/cancelled") && cancelled != null) {
                Optional.ofNullable(running.get(new Running(client, cancelled))).ifPresent(Cancellation::cancel);
            }
            return Optional.empty();
        }
        if (!(id instanceof String || id instanceof Integer || id instanceof Long)) {
            return Optional.of(unreadable(ErrorCodes.INVALID_REQUEST, "an id is a string or an integer"));
        }
        Running key = new Running(client, id);
        running.put(key, gone);
        try {
            return Optional.of(answer(client.user(), reachesRelay, method, id, params, gone));
        } catch (IllegalArgumentException malformed) {
            return Optional.of(failure(id, ErrorCodes.INVALID_PARAMS, "the params do not fit " + method));
        } catch (RuntimeException | Error fault) {
            // On stdio the client would wait for ever.
            System.getLogger("dev.slotrun").log(System.Logger.Level.ERROR, "an MCP request met a fault", fault);
            return Optional.of(failure(id, ErrorCodes.INTERNAL_ERROR, "Slotrun itself failed: " + fault));
        } finally {
            running.remove(key, gone);
        }
    }

    /** The SDK has no type for the answer to a message whose id could not be read. */
    static Object unreadable(int code, String message) {
        Map<String, @Nullable Object> answer = new LinkedHashMap<>();
        answer.put("jsonrpc", McpSchema.JSONRPC_VERSION);
        answer.put("id", null);
        answer.put("error", Map.of("code", code, "message", message));
        return answer;
    }

    private static JSONRPCResponse failure(Object id, int code, String message) {
        return JSONRPCResponse.error(id, new JSONRPCResponse.JSONRPCError(code, message, null));
    }

    private JSONRPCResponse answer(
            String user,
            Predicate<String> reachesRelay,
            String method,
            Object id,
            Map<?, ?> params,
            Cancellation gone) {
        byte[] arguments =
                params.containsKey("arguments") && params.remove("arguments") instanceof byte[] given && given[0] != 'n'
                        ? given
                        : NO_ARGUMENTS;
        List<Tool> tools = new ArrayList<>(List.of(python));
        if (relays != null && method.startsWith("tools/") && !RunPython.NAME.equals(params.get("name"))) {
            tools.addAll(FunctionTool.allFor(relays, user, reachesRelay));
        }
        if (method.equals(McpSchema.METHOD_TOOLS_CALL)
                && tools.stream().noneMatch(tool -> tool.description().name().equals(params.get("name")))) {
            return failure(
                    id,
                    ErrorCodes.INVALID_PARAMS,
                    "there is no tool '%.200s'; list the tools again".formatted(params.get("name")));
        }
        var transport = new Transport();
        McpServer.sync(transport)
                .serverInfo("slotrun", VERSION)
                .capabilities(capabilities())
                .jsonMapper(Wire.MAPPER)
                // Each tool checks its own arguments, with better remedies than a schema gives.
                .validateToolInputs(false)
                .jsonSchemaValidator((_, _) -> JsonSchemaValidator.ValidationResponse.asValid(null))
                .immediateExecution(true)
                .tools(tools.stream()
                        .map(tool -> new SyncToolSpecification(
                                tool.description(), (_, _) -> call(tool, user, arguments, gone)))
                        .toList())
                .resources(
                        relays == null
                                ? List.of()
                                : Guidance.NAMES.stream()
                                        .map(McpService::guidance)
                                        .toList())
                .build();
        var request = new McpSchema.JSONRPCRequest(McpSchema.JSONRPC_VERSION, method, id, params);
        return Objects.requireNonNull(Objects.requireNonNull(transport.handler)
                .handleRequest(McpTransportContext.EMPTY, request)
                .block());
    }

    private McpSchema.ServerCapabilities capabilities() {
        var offered = McpSchema.ServerCapabilities.builder().tools(false);
        return (relays == null ? offered : offered.resources(false, false)).build();
    }

    /** A refusal is a result, so that the model reads it and can mend its call. */
    private static McpSchema.CallToolResult call(Tool tool, String user, byte[] arguments, Cancellation gone) {
        try {
            return tool.call(user, arguments, gone);
        } catch (HttpError | Budget.Exhausted refusal) {
            return McpSchema.CallToolResult.builder()
                    .isError(true)
                    .addTextContent(String.valueOf(refusal.getMessage()))
                    .build();
        }
    }

    private static SyncResourceSpecification guidance(String name) {
        String uri = "slotrun://guidance/" + name;
        var resource = McpSchema.Resource.builder(uri, name + " guidance")
                .description(name.equals("builder") ? "How to build a Relay" : "How to write a Relay's scripts")
                .mimeType("text/markdown")
                .build();
        return new SyncResourceSpecification(
                resource,
                (_, _) -> McpSchema.ReadResourceResult.builder(List.of(McpSchema.TextResourceContents.builder(
                                        uri, Guidance.named(name).orElseThrow())
                                .mimeType("text/markdown")
                                .build()))
                        .build());
    }

    private static final class Transport implements McpStatelessServerTransport {
        @Nullable
        McpStatelessServerHandler handler;

        @Override
        public void setMcpHandler(McpStatelessServerHandler given) {
            handler = given;
        }

        @Override
        public Mono<Void> closeGracefully() {
            return Mono.empty();
        }

        @Override
        public List<String> protocolVersions() {
            return List.of(
                    ProtocolVersions.MCP_2024_11_05,
                    ProtocolVersions.MCP_2025_03_26,
                    ProtocolVersions.MCP_2025_06_18,
                    ProtocolVersions.MCP_2025_11_25);
        }
    }
}
