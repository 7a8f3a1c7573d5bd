package dev.slotrun.models;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A provider on loopback that gives the answers lined up, the last for ever, and a caller whose waits take no time. */
final class Stage implements Caller, AutoCloseable {
    static final String KEY = "sk-test/0123456789";

    final Map<String, String> environment = new HashMap<>();
    final List<Request> requests = new CopyOnWriteArrayList<>();
    final List<Duration> waits = new ArrayList<>();
    final List<String> notes = new ArrayList<>();
    final List<Tokens> spent = new ArrayList<>();
    final int port;
    Duration time = Duration.ofMinutes(10);
    Duration longestSilence = Duration.ofMinutes(1);

    private final Cancellation cancellation = new Cancellation();
    private final List<HttpHandler> answers = new CopyOnWriteArrayList<>();
    private final HttpServer server;

    record Request(String target, Headers headers, JsonNode body) {}

    Stage() {
        Models.configureJdkClient();
        try {
            server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        server.setExecutor(Executors.newVirtualThreadPerTaskExecutor());
        server.createContext("/", exchange -> {
            JsonNode body = Json.parse(exchange.getRequestBody().readAllBytes()).as(JsonNode.class);
            requests.add(new Request(exchange.getRequestURI().toString(), exchange.getRequestHeaders(), body));
            (answers.size() > 1 ? answers.removeFirst() : answers.getFirst()).handle(exchange);
            exchange.close();
        });
        server.start();
        port = server.getAddress().getPort();
        for (Provider provider : Provider.values()) {
            environment.put(provider.urlVariable(), "http://127.0.0.1:" + port + "/v1");
            environment.put(provider.keyVariable(), KEY);
        }
    }

    Chat chat(Provider provider, HttpHandler... lined) {
        answers.clear();
        answers.addAll(List.of(lined));
        var tool = new Tool("look", "Looks", Json.parse("{\"type\":\"object\"}"));
        return new Models(environment, longestSilence)
                .open(new Model(provider, "m", Map.of()), "", List.of(tool), this);
    }

    /** The tests write JSON with single quotes. */
    static String quoted(String text) {
        return text.replace('\'', '"');
    }

    static JsonNode json(String text) {
        return Json.parse(quoted(text)).as(JsonNode.class);
    }

    static HttpHandler answer(int status, String body, String... headers) {
        return exchange -> {
            for (int at = 0; at < headers.length; at += 2) {
                exchange.getResponseHeaders().add(headers[at], headers[at + 1]);
            }
            exchange.sendResponseHeaders(status, 0);
            send(exchange, body);
        };
    }

    static void send(HttpExchange exchange, String text) throws IOException {
        exchange.getResponseBody().write(quoted(text).getBytes(UTF_8));
        exchange.getResponseBody().flush();
    }

    static HttpHandler whole(String message, String finish) {
        return answer(200, "{'choices':[{'index':0,'message':%s,'finish_reason':'%s'}]}".formatted(message, finish));
    }

    static HttpHandler says(String text) {
        return whole("{'role':'assistant','content':'%s'}".formatted(text), "stop");
    }

    static HttpHandler events(String... data) {
        return answer(200, Stream.of(data).map(Stage::event).collect(Collectors.joining()));
    }

    static String event(String data) {
        return "data: " + data + "\n\n";
    }

    static String chunk(String delta) {
        return "{'choices':[{'index':0,'delta':%s,'finish_reason':null}],'usage':null}".formatted(delta);
    }

    static String finish(String reason) {
        return "{'choices':[{'index':0,'delta':{},'finish_reason':'%s'}]}".formatted(reason);
    }

    /** One delta a line. */
    static HttpHandler deltas(String lines) {
        return events(Stream.concat(lines.lines().map(Stage::chunk), Stream.of(finish("stop"), "[DONE]"))
                .toArray(String[]::new));
    }

    @Override
    public Duration remaining() {
        if (cancellation.isCancelled()) {
            throw new IllegalStateException("stopped");
        }
        return waits.stream().reduce(time, Duration::minus);
    }

    @Override
    public void sleep(Duration wait) {
        waits.add(wait);
    }

    @Override
    public Cancellation cancellation() {
        return cancellation;
    }

    @Override
    public void note(String line) {
        notes.add(line);
    }

    @Override
    public void spent(Tokens tokens) {
        spent.add(tokens);
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
