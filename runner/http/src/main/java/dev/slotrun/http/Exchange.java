package dev.slotrun.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Cancellation;
import dev.slotrun.base.Budget;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Tab;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.URIUtil;
import org.jspecify.annotations.Nullable;

/** One request and its reply. */
public final class Exchange {
    private static final Duration DISCARD_TIME = Duration.ofSeconds(5);
    private static final Duration DISCARD_PAUSE = Duration.ofMillis(500);
    private static final Pattern USER = Pattern.compile("[a-zA-Z0-9_-]{1,128}");
    private static final String DEFAULT_USER = Optional.ofNullable(System.getenv("DEFAULT_USER_ID"))
            .filter(id -> !id.isEmpty())
            .orElse("default");

    private final Request request;
    private final Response response;
    final Tab tab = new Tab(Budget.HEAP, () -> header("X-User-ID").orElse(DEFAULT_USER));
    private final Body body;
    private final Reply reply;
    private Map<String, String> pathParameters = Map.of();
    private @Nullable Departure departure;

    Exchange(Request request, Response response) {
        this.request = request;
        this.response = response;
        this.body = new Body(request);
        this.reply = new Reply(response, tab);
    }

    public String method() {
        return request.getMethod();
    }

    /** Canonical, with only those characters still percent-encoded that have to be. */
    public String path() {
        return Request.getPathInContext(request);
    }

    public String pathParameter(String name) {
        return URIUtil.decodePath(Objects.requireNonNull(pathParameters.get(name), name));
    }

    public Optional<String> query(String name) {
        return Optional.ofNullable(Request.extractQueryParameters(request).getValue(name));
    }

    public Optional<String> header(String name) {
        return Optional.ofNullable(request.getHeaders().get(name));
    }

    /** The caller's user id. An invalid one is a 400. */
    public String user() {
        String user = header("X-User-ID").orElse(DEFAULT_USER);
        if (!USER.matcher(user).matches()) {
            throw new HttpError(400, "X-User-ID must be 1 to 128 letters, digits, _ or -");
        }
        return user;
    }

    /**
     * The whole body, which counts against the memory budget until the reply is out. One that is too large is a 413, one
     * that comes too slowly a 400, and one that finds no memory a 429.
     */
    public byte[] body(int limit, int copies) {
        try {
            return body.readWhole(body, limit, copies);
        } catch (Body.Refused | Budget.Exhausted refusal) {
            throw HttpError.of(refusal);
        } catch (IOException _) {
            throw new HttpError(400, "the body was cut short; send all of it");
        }
    }

    /** The body as it arrives. A read throws {@link Body.Refused} if it comes too slowly. */
    public InputStream bodyStream() {
        return body;
    }

    /** Is cancelled when the client goes away. Call it once the body has been read. */
    public Cancellation onDisconnect() {
        if (departure == null) {
            departure = new Departure(request, response);
        }
        return departure.gone;
    }

    public void setHeader(String name, String value) {
        response.getHeaders().put(name, value);
    }

    public void sendJson(int status, byte[] json) throws IOException {
        send(status, "application/json", json);
    }

    /** Written as it is encoded, because escapes can make a log six times its size. */
    public void sendJson(int status, Map<String, Object> object) throws IOException {
        begin(status, "application/json");
        OutputStream out = reply.buffered();
        JsonText.write(object, out);
        out.close();
    }

    public void sendText(int status, String text) throws IOException {
        send(status, "text/plain; charset=utf-8", text.getBytes(UTF_8));
    }

    public void send(int status, String type, byte[] content) throws IOException {
        response.getHeaders().put(HttpHeader.CONTENT_LENGTH, content.length);
        begin(status, type);
        reply.write(true, ByteBuffer.wrap(content));
    }

    /** Starts a reply that is written as it comes, unbuffered. Close the stream to end it. */
    public OutputStream stream(int status, String type) {
        begin(status, type);
        return reply.stream();
    }

    void setPathParameters(Map<String, String> parameters) {
        pathParameters = parameters;
    }

    /** Call it once the route has returned. */
    void finish() {
        try (tab) {
            stopWatching();
            body.release();
        }
    }

    private void stopWatching() {
        if (departure != null) {
            departure.stop();
        }
    }

    private void begin(int status, String type) {
        stopWatching();
        if (status >= 400 && (header("Expect").isEmpty() || Request.getContentBytesRead(request) > 0)) {
            body.discard(DISCARD_TIME, DISCARD_PAUSE);
        }
        if (status == 429) {
            setHeader(
                    "Retry-After",
                    Objects.requireNonNullElse(response.getHeaders().get("Retry-After"), "1"));
        }
        response.setStatus(status);
        setHeader("Content-Type", type);
        setHeader("X-Content-Type-Options", "nosniff");
    }
}
