package dev.slotrun.e2b.internal.traffic;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.google.protobuf.Descriptors.MethodDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.util.JsonFormat;
import dev.slotrun.base.Budget;
import dev.slotrun.base.Tab;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.proto.FilesystemProto;
import dev.slotrun.e2b.internal.proto.ProcessProto;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Parts;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.EventStream;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.Query;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.Base64;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.eclipse.jetty.util.BufferUtil;

/** envd's services over the Connect protocol, in JSON or Protobuf. The agent speaks their JSON form. */
final class Rpc {
    private static final int ENVELOPE_BYTES = 5;
    private static final int MAX_LOGGED_CHARACTERS = 500;
    private static final int LAST = 2;
    /** As the clients put it when E2B's connection breaks off. */
    private static final String KILLED_MEANWHILE =
            ": the sandbox was killed or reached its end of life during the request";
    /** The clients send no keepalives here. */
    private static final Duration LONGEST_PAUSE_IN_INPUT = Duration.ofHours(1);

    /** By method and path. */
    private static final Map<String, MethodDescriptor> ROUTES = Stream.of(
                    ProcessProto.getDescriptor(), FilesystemProto.getDescriptor())
            .flatMap(file -> file.getServices().getFirst().getMethods().stream())
            .collect(Collectors.toMap(
                    method -> "POST /" + method.getService().getFullName() + "/" + method.getName(), method -> method));

    private Rpc() {}

    static void serve(Exchange exchange, Sandbox sandbox) throws IOException {
        MethodDescriptor method = ROUTES.get(exchange.route());
        if (method == null) {
            throw Refusals.unsupported(exchange.route());
        }
        String type = exchange.header("Content-Type", "").replaceFirst("\\s*;.*", "");
        String prefix =
                method.isServerStreaming() || method.isClientStreaming() ? "application/connect+" : "application/";
        if (!type.equals(prefix + "json") && !type.equals(prefix + "proto")) {
            throw Refusals.of(
                    "unsupported_type",
                    "Content-Type '%s' is not supported; use %sjson or %sproto".formatted(type, prefix, prefix));
        }
        Codec codec = new Codec(method, type.endsWith("proto"));
        if (method.isClientStreaming()) {
            streamInput(exchange, type, sandbox, codec);
            return;
        }
        byte[] body = Wire.body(exchange);
        if (method.isServerStreaming()) {
            stream(exchange, exchange.events(type), sandbox, codec, body);
            return;
        }
        try (Link link = sandbox.open(method.getName(), user(exchange), codec.decode(body), 0)) {
            exchange.onDisconnect(link::close);
            byte[] reply = codec.encode(BufferUtil.toArray(link.receive()));
            Tab.addToFinish(reply.length);
            exchange.send(200, type, reply);
        }
    }

    private static void stream(Exchange exchange, EventStream events, Sandbox sandbox, Codec codec, byte[] body)
            throws IOException {
        String name = codec.method().getName();
        AtomicBoolean expired = new AtomicBoolean();
        Map<String, Object> end = Map.of();
        try {
            long timeout =
                    Query.number("Connect-Timeout-Ms", exchange.header("Connect-Timeout-Ms", ""), 0, 0, 9_999_999_999L);
            long ping = Query.number(
                    "Keepalive-Ping-Interval", exchange.header("Keepalive-Ping-Interval", ""), 90, 1, 86_400);
            JsonNode request = codec.decode(unwrap(body));
            try (Link link = sandbox.open(name, user(exchange), request, timeout)) {
                exchange.onDisconnect(link::close);
                Map<String, Object> keepalive = Map.of("keepalive", Map.of());
                byte[] json = Wire.bytes(name.equals("WatchDir") ? keepalive : Map.of("event", keepalive));
                events.keepAlive(Duration.ofSeconds(ping), wrap(0, codec.encode(json)));
                // The agent times a command that it starts, since that must end even if this service has.
                if (timeout > 0 && !name.equals("Start")) {
                    events.after(Duration.ofMillis(timeout), () -> {
                        expired.set(true);
                        link.close();
                    });
                }
                relay(link, events, codec, name.equals("Start") ? line -> sandbox.log("info", line) : _ -> {}, request);
            }
        } catch (HttpError | Budget.Exhausted error) {
            HttpError cause = expired.get()
                    ? Refusals.of("deadline_exceeded", "the stream reached its timeout")
                    : HttpError.of(error);
            if (cause.code().equals("stopped") && !sandbox.exists()) {
                cause = Refusals.of("stopped", cause.getMessage() + KILLED_MEANWHILE);
            }
            end = Map.of("error", Refusals.forConnect(cause));
        }
        events.end(wrap(LAST, Wire.bytes(end)));
    }

    /** Writes each piece as it arrives. The command's input stays open at the end. */
    private static void streamInput(Exchange exchange, String type, Sandbox sandbox, Codec codec) throws IOException {
        InputStream body = exchange.bodyStream();
        ByteArrayOutputStream reply = new ByteArrayOutputStream();
        try {
            JsonNode process = Wire.JSON.missingNode();
            while (true) {
                exchange.allowPauses(LONGEST_PAUSE_IN_INPUT);
                byte[] header = body.readNBytes(ENVELOPE_BYTES);
                exchange.requireHaste();
                if (header.length == 0) {
                    break;
                }
                JsonNode before = process;
                process = Tab.briefly(() -> feed(sandbox, before, codec.decode(unwrap(readEnvelope(header, body)))));
            }
            reply.writeBytes(wrap(0, codec.encode(Wire.bytes(Map.of()))));
            reply.writeBytes(wrap(LAST, Wire.bytes(Map.of())));
        } catch (HttpError | Budget.Exhausted error) {
            reply.writeBytes(wrap(LAST, Wire.bytes(Map.of("error", Refusals.forConnect(HttpError.of(error))))));
        }
        exchange.send(200, type, reply.toByteArray());
    }

    private static byte[] readEnvelope(byte[] header, InputStream body) throws IOException {
        int length =
                header.length < ENVELOPE_BYTES ? 0 : ByteBuffer.wrap(header).getInt(1);
        if (length < 0 || length > Wire.MAX_BODY_BYTES) {
            throw Refusals.of("too_large", "a message of StreamInput is over 32 MiB; send it in pieces");
        }
        Tab.add((long) Wire.COPIES_OF_A_BODY * length);
        byte[] message = body.readNBytes(length);
        return ByteBuffer.allocate(header.length + message.length)
                .put(header)
                .put(message)
                .array();
    }

    /** Returns which command the next piece is for. */
    private static JsonNode feed(Sandbox sandbox, JsonNode process, JsonNode event) {
        if (event.has("keepalive")) {
            return process;
        }
        JsonNode target = event.has("start") ? event.path("start").path("process") : process;
        if (target.isMissingNode()) {
            throw Refusals.invalid("StreamInput begins with a start event that names a process");
        }
        // With no input, this only finds the command.
        sandbox.ask(
                "SendInput",
                "",
                Map.of(
                        "process",
                        target,
                        "input",
                        event.path("data").has("input") ? event.path("data").path("input") : Map.of()));
        return target;
    }

    private static void relay(Link link, EventStream events, Codec codec, Consumer<String> log, JsonNode request)
            throws IOException {
        String pid = "";
        while (true) {
            byte[] message = BufferUtil.toArray(link.receive());
            events.send(wrap(0, codec.encode(message)));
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

    private static byte[] wrap(int flags, byte[] message) {
        return ByteBuffer.allocate(ENVELOPE_BYTES + message.length)
                .put((byte) flags)
                .putInt(message.length)
                .put(message)
                .array();
    }

    private static byte[] unwrap(byte[] body) {
        if (body.length < ENVELOPE_BYTES || ByteBuffer.wrap(body).getInt(1) != body.length - ENVELOPE_BYTES) {
            throw Refusals.invalid("the body must be one Connect envelope: a flag byte, a length and the message");
        }
        if (body[0] != 0) {
            throw Refusals.unsupported("a compressed Connect envelope");
        }
        return Arrays.copyOfRange(body, ENVELOPE_BYTES, body.length);
    }

    /** Empty for the default user. */
    private static String user(Exchange exchange) {
        String header = exchange.header("Authorization", "");
        try {
            return header.startsWith("Basic ")
                    ? new String(Base64.getDecoder().decode(header.substring(6)), UTF_8).replaceFirst("(?s):.*", "")
                    : "";
        } catch (IllegalArgumentException error) {
            throw Refusals.of(
                    "unauthenticated", "Authorization must be Basic and the base64 of a user's name and a colon");
        }
    }

    private record Codec(MethodDescriptor method, boolean binary) {
        /** Checks a request against its type, and gives it the one spelling that the agent knows. */
        JsonNode decode(byte[] body) throws IOException {
            DynamicMessage.Builder request = DynamicMessage.newBuilder(method.getInputType());
            try {
                long parts = binary ? Parts.ofProtobuf(body, method.getInputType()) : Parts.ofJson(body, body.length);
                // Each is parsed twice.
                Tab.add(2 * Parts.HEAP_A_PART * parts);
                if (binary) {
                    request.mergeFrom(body);
                } else {
                    JsonFormat.parser().merge(new String(body, UTF_8), request);
                }
            } catch (InvalidProtocolBufferException error) {
                throw Refusals.invalid(
                        "the " + method.getName() + " request is malformed or unsupported: " + error.getMessage());
            }
            if (!request.getUnknownFields().asMap().isEmpty()) {
                throw Refusals.unsupported(method.getName() + "'s field "
                        + request.getUnknownFields().asMap().keySet());
            }
            return Wire.JSON.readTree(
                    JsonFormat.printer().omittingInsignificantWhitespace().print(request));
        }

        byte[] encode(byte[] json) throws IOException {
            if (!binary) {
                return json;
            }
            DynamicMessage.Builder reply = DynamicMessage.newBuilder(method.getOutputType());
            JsonFormat.parser().merge(new String(json, UTF_8), reply);
            return reply.build().toByteArray();
        }
    }
}
