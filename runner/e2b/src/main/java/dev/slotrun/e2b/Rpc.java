package dev.slotrun.e2b;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.util.JsonFormat;
import dev.slotrun.base.Budget;
import dev.slotrun.base.Tab;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.Base64;
import java.util.Map;
import java.util.function.Consumer;
import org.eclipse.jetty.util.BufferUtil;

/** envd's services over the Connect protocol, in JSON or Protobuf. The agent speaks their JSON form. */
final class Rpc {
    private static final int ENVELOPE_BYTES = 5;
    private static final int MAX_LOGGED_CHARACTERS = 500;

    private final Schema schema = new Schema();

    void serve(Call call, Sandbox sandbox) throws IOException {
        Schema.Method method = schema.method(call.path())
                .filter(_ -> call.method().equals("POST"))
                .orElseThrow(() -> ApiError.unsupported(call.route()));
        String type = call.header("Content-Type", "").replaceFirst("\\s*;.*", "");
        String prefix = method.streams() ? "application/connect+" : "application/";
        if (!type.equals(prefix + "json") && !type.equals(prefix + "proto")) {
            throw new ApiError(
                    "unsupported_type",
                    "Content-Type '%s' is not supported; use %sjson or %sproto".formatted(type, prefix, prefix));
        }
        Codec codec = new Codec(method, type.endsWith("proto"));
        byte[] body = call.bytes();
        if (method.streams()) {
            call.setHeader("Content-Type", type);
            stream(call, sandbox, codec, body);
            return;
        }
        try (Link link = sandbox.open(method.name(), user(call), codec.decode(body), 0)) {
            call.watchForDisconnect(link::close);
            byte[] reply = codec.encode(BufferUtil.toArray(link.receive()));
            call.stopWatching();
            call.send(200, type, reply);
        }
    }

    private static void stream(Call call, Sandbox sandbox, Codec codec, byte[] body) throws IOException {
        String name = codec.method().name();
        EventStream events = new EventStream(call);
        Map<String, Object> end = Map.of();
        try (events) {
            long timeout =
                    Call.number("Connect-Timeout-Ms", call.header("Connect-Timeout-Ms", ""), 0, 0, 9_999_999_999L);
            long ping =
                    Call.number("Keepalive-Ping-Interval", call.header("Keepalive-Ping-Interval", ""), 90, 1, 86_400);
            JsonNode request = codec.decode(unwrap(body));
            try (Link link = sandbox.open(name, user(call), request, timeout)) {
                call.watchForDisconnect(link::close);
                Map<String, Object> keepalive = Map.of("keepalive", Map.of());
                byte[] json = Wire.bytes(name.equals("WatchDir") ? keepalive : Map.of("event", keepalive));
                events.keepAlive(Duration.ofSeconds(ping), codec.encode(json));
                // The agent times a command that it starts, since that must end even if this service has.
                if (timeout > 0 && !name.equals("Start")) {
                    events.expireAfter(Duration.ofMillis(timeout), link::close);
                }
                relay(link, events, codec, name.equals("Start") ? line -> sandbox.log("info", line) : _ -> {}, request);
            }
        } catch (Budget.Exhausted full) {
            end = Map.of("error", ApiError.of(full).forConnect());
        } catch (ApiError error) {
            ApiError cause =
                    events.hasExpired() ? new ApiError("deadline_exceeded", "the stream reached its timeout") : error;
            end = Map.of("error", cause.forConnect());
        }
        events.end(Wire.bytes(end));
    }

    private static void relay(Link link, EventStream events, Codec codec, Consumer<String> log, JsonNode request)
            throws IOException {
        String pid = "";
        while (true) {
            byte[] message = BufferUtil.toArray(link.receive());
            events.send(codec.encode(message));
            // Output is the only large event, and passes without being parsed.
            JsonNode event = message.length > 512
                    ? Wire.JSON.missingNode()
                    : Wire.JSON.readTree(message).path("event");
            if (event.has("start")) {
                pid = event.path("start").path("pid").asText();
                String command = request.path("process").path("cmd").asText() + " "
                        + request.path("process").path("args");
                log.accept("Process " + pid + " started: "
                        + command.substring(0, Math.min(command.length(), MAX_LOGGED_CHARACTERS)));
            } else if (event.has("end")) {
                log.accept("Process " + pid + " ended: "
                        + event.path("end").path("status").asText());
                return;
            }
        }
    }

    private static byte[] unwrap(byte[] body) {
        if (body.length < ENVELOPE_BYTES || ByteBuffer.wrap(body).getInt(1) != body.length - ENVELOPE_BYTES) {
            throw ApiError.invalid("the body must be one Connect envelope: a flag byte, a length and the message");
        }
        if (body[0] != 0) {
            throw ApiError.unsupported("a compressed Connect envelope");
        }
        return Arrays.copyOfRange(body, ENVELOPE_BYTES, body.length);
    }

    /** Empty for the default user. */
    private static String user(Call call) {
        String header = call.header("Authorization", "");
        try {
            return header.startsWith("Basic ")
                    ? new String(Base64.getDecoder().decode(header.substring(6)), UTF_8).replaceFirst("(?s):.*", "")
                    : "";
        } catch (IllegalArgumentException error) {
            throw new ApiError(
                    "unauthenticated", "Authorization must be Basic and the base64 of a user's name and a colon");
        }
    }

    private record Codec(Schema.Method method, boolean binary) {
        /** Checks a request against its type, and gives it the one spelling that the agent knows. */
        JsonNode decode(byte[] body) throws IOException {
            DynamicMessage.Builder request = DynamicMessage.newBuilder(method.request());
            try {
                long parts = binary ? Parts.ofProtobuf(body, method.request()) : Parts.ofJson(body, body.length);
                // Each is parsed twice.
                Tab.add(2 * Parts.HEAP_A_PART * parts);
                if (binary) {
                    request.mergeFrom(body);
                } else {
                    JsonFormat.parser().merge(new String(body, UTF_8), request);
                }
            } catch (InvalidProtocolBufferException error) {
                throw ApiError.invalid(
                        "the " + method.name() + " request is malformed or unsupported: " + error.getMessage());
            }
            if (!request.getUnknownFields().asMap().isEmpty()) {
                throw ApiError.unsupported(method.name() + "'s field "
                        + request.getUnknownFields().asMap().keySet());
            }
            return Wire.JSON.readTree(
                    JsonFormat.printer().omittingInsignificantWhitespace().print(request));
        }

        byte[] encode(byte[] json) throws IOException {
            if (!binary) {
                return json;
            }
            DynamicMessage.Builder reply = DynamicMessage.newBuilder(method.reply());
            JsonFormat.parser().merge(new String(json, UTF_8), reply);
            return reply.build().toByteArray();
        }
    }
}
