package dev.slotrun.e2b;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.Budget;
import dev.slotrun.base.Tab;
import dev.slotrun.http.Body;
import dev.slotrun.http.Reply;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.URLDecoder;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.zip.GZIPInputStream;
import org.eclipse.jetty.http.HttpVersion;
import org.eclipse.jetty.io.EndPoint;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.BufferUtil;
import org.jspecify.annotations.Nullable;

/** One HTTP request and its reply, in blocking form. */
final class Call {
    private static final int MAX_BODY_BYTES = 32 << 20;
    /** A sandbox's record stays in memory for as long as the sandbox does. */
    private static final int MAX_SETTINGS_BYTES = 256 << 10;

    private static final int MAX_SETTINGS_PARTS = 4096;
    /** As text, as a message, and as the request to the agent. */
    private static final int COPIES_OF_A_BODY = 5;

    private static final Duration DISCARD_TIME = Duration.ofSeconds(30);
    private static final Duration DISCARD_PAUSE = Duration.ofSeconds(2);

    final Request request;
    final Response response;
    final Body body;
    final Reply reply;
    final Tab tab = new Tab(Budget.HEAP, this::owner);
    private String owner = "";
    private @Nullable Map<String, List<String>> query;
    private boolean watching;

    Call(Request request, Response response) {
        this.request = request;
        this.response = response;
        this.body = new Body(request);
        this.reply = new Reply(response, tab);
    }

    /** Whose share of the memory budget the request uses. */
    String owner() {
        return owner;
    }

    void chargeTo(String name) {
        owner = name;
    }

    String method() {
        return request.getMethod();
    }

    /** As it was sent, still percent-encoded. */
    String path() {
        return Objects.toString(request.getHttpURI().getPath(), "");
    }

    String route() {
        return method() + " " + path();
    }

    @Nullable
    String header(String name) {
        return request.getHeaders().get(name);
    }

    String header(String name, String fallback) {
        return Objects.requireNonNullElse(header(name), fallback);
    }

    static Map<String, List<String>> parseQuery(String text) {
        Map<String, List<String>> values = new LinkedHashMap<>();
        for (String pair : text.split("&", -1)) {
            String[] parts = pair.split("=", 2);
            if (!pair.isEmpty()) {
                values.computeIfAbsent(decode(parts[0]), _ -> new ArrayList<>())
                        .add(parts.length > 1 ? decode(parts[1]) : "");
            }
        }
        return values;
    }

    static String decode(String encoded) {
        try {
            return URLDecoder.decode(encoded, UTF_8);
        } catch (IllegalArgumentException error) {
            throw ApiError.invalid("'" + encoded + "' is not percent-encoded properly");
        }
    }

    private Map<String, List<String>> query() {
        if (query == null) {
            query = parseQuery(Objects.toString(request.getHttpURI().getQuery(), ""));
        }
        return query;
    }

    /** Empty if absent. */
    String query(String name) {
        return query().getOrDefault(name, List.of("")).getFirst();
    }

    /** Both forms of a list: the name repeated, and values joined by commas. */
    List<String> queryList(String name) {
        return query().getOrDefault(name, List.of()).stream()
                .flatMap(value -> Arrays.stream(value.split(",", -1)))
                .filter(value -> !value.isEmpty())
                .toList();
    }

    long queryNumber(String name, long fallback, long least, long most) {
        return number(name, query(name), fallback, least, most);
    }

    static long number(String name, String text, long fallback, long least, long most) {
        if (text.isEmpty()) {
            return fallback;
        }
        if (!text.matches("-?[0-9]{1,18}") || Long.parseLong(text) < least || Long.parseLong(text) > most) {
            throw ApiError.invalid("%s must be a whole number from %d to %d".formatted(name, least, most));
        }
        return Long.parseLong(text);
    }

    void allowQuery(String... names) {
        for (String name : query().keySet()) {
            if (!List.of(names).contains(name)) {
                throw ApiError.invalid("the parameter " + name + " is not supported by Slotrun; leave it out");
            }
        }
    }

    InputStream decodedBody() throws IOException {
        String encoding = header("Content-Encoding", "identity");
        return switch (encoding.toLowerCase(Locale.ROOT)) {
            case "identity" -> body;
            case "gzip" -> new GZIPInputStream(body, 1 << 16);
            default ->
                throw new ApiError("unsupported_type", "Content-Encoding " + encoding + " is not supported; use gzip");
        };
    }

    byte[] bytes() throws IOException {
        return bytes(MAX_BODY_BYTES);
    }

    private byte[] bytes(int limit) throws IOException {
        return body.readWhole(decodedBody(), limit, COPIES_OF_A_BODY);
    }

    /** The body of a call to the control plane. */
    Fields fields() throws IOException {
        byte[] json = bytes(MAX_SETTINGS_BYTES);
        if (Parts.ofJson(json, json.length) > MAX_SETTINGS_PARTS) {
            throw new ApiError(
                    "too_large", "the body has more than " + MAX_SETTINGS_PARTS + " names and values; send fewer");
        }
        return Fields.parse(json);
    }

    /** A body that may hold a long text. */
    Fields largeFields() throws IOException {
        byte[] json = bytes();
        Tab.add(Parts.HEAP_A_PART * Parts.ofJson(json, json.length));
        return Fields.parse(json);
    }

    /** A client that is still sending would see a broken connection instead of the refusal. */
    void discardBody() {
        body.discard(DISCARD_TIME, DISCARD_PAUSE);
    }

    void setHeader(String name, String value) {
        response.getHeaders().put(name, value);
    }

    void sendEmpty(int status) {
        response.setStatus(status);
    }

    void sendJson(int status, Object value) throws IOException {
        send(status, "application/json", Wire.bytes(value));
    }

    void send(int status, String type, byte[] content) throws IOException {
        response.setStatus(status);
        setHeader("Content-Type", type);
        setHeader("Content-Length", Integer.toString(content.length));
        Tab.addToFinish(content.length);
        reply.write(true, ByteBuffer.wrap(content));
    }

    /** Returns once the client's connection has taken it, which is what slows a fast sender down. */
    void write(ByteBuffer content) throws IOException {
        reply.write(false, content);
    }

    EndPoint endPoint() {
        return request.getConnectionMetaData().getConnection().getEndPoint();
    }

    boolean isHttp2() {
        return request.getConnectionMetaData().getHttpVersion() == HttpVersion.HTTP_2;
    }

    /** From here until {@link #stopWatching}, tells when the client leaves. The body must have been read. */
    synchronized void watchForDisconnect(Runnable action) {
        if (isHttp2()) {
            request.addFailureListener(_ -> action.run());
        } else {
            watching = true;
            // A client may take as long as it likes to read a stream.
            endPoint().setIdleTimeout(0);
            pollLater(action);
        }
    }

    /** The connection may carry the next request from here on, which a poll must not read. */
    synchronized void stopWatching() {
        if (watching) {
            watching = false;
            endPoint().setIdleTimeout(Edge.IDLE_MILLIS);
        }
    }

    private void pollLater(Runnable action) {
        request.getComponents().getScheduler().schedule(() -> poll(action), 100, TimeUnit.MILLISECONDS);
    }

    /** Jetty does not read an HTTP/1 connection while its request is handled. Pipelining is taken for leaving. */
    private synchronized void poll(Runnable action) {
        try {
            if (watching && endPoint().fill(BufferUtil.allocate(1)) != 0) {
                throw new EOFException();
            }
            if (watching) {
                pollLater(action);
            }
        } catch (IOException gone) {
            endPoint().close();
            action.run();
        }
    }
}
