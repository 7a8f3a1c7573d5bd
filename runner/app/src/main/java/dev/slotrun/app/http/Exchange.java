package dev.slotrun.app.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Cancellation;
import dev.slotrun.internal.JsonText;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.io.EndPoint;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.BufferUtil;
import org.eclipse.jetty.util.URIUtil;
import org.eclipse.jetty.util.thread.Scheduler;
import org.jspecify.annotations.Nullable;

/** One request and its reply. */
public final class Exchange {
    static final Duration RECEIVE_TIME = Duration.ofSeconds(10);
    private static final Duration DISCARD_TIME = Duration.ofSeconds(2);
    private static final long DISCARD_IDLE_MILLIS = 500;
    private static final long DISCONNECT_POLL_MILLIS = 200;
    private static final Pattern USER = Pattern.compile("[a-zA-Z0-9_-]{1,128}");
    private static final String DEFAULT_USER = Optional.ofNullable(System.getenv("DEFAULT_USER_ID"))
            .filter(id -> !id.isEmpty())
            .orElse("default");

    private final Request request;
    private final Response response;
    private final BodyBudget budget;
    private Map<String, String> pathParameters = Map.of();
    private Scheduler.@Nullable Task disconnectPoll;
    private boolean answered;
    private boolean bodyIsRead;

    Exchange(Request request, Response response, BodyBudget budget) {
        this.request = request;
        this.response = response;
        this.budget = budget;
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

    /** The whole body. One that is too large is a 413, and one that comes too slowly a 400. */
    public byte[] body(int limit) throws IOException {
        if (request.getLength() > limit) {
            throw tooLarge(limit);
        }
        long started = System.nanoTime();
        long usualIdle = endPoint().getIdleTimeout();
        endPoint().setIdleTimeout(RECEIVE_TIME.toMillis());
        ByteArrayOutputStream body = new ByteArrayOutputStream(1024);
        try (BodyBudget.Share share = budget.newShare()) {
            InputStream in = bodyStream();
            byte[] chunk = new byte[Math.clamp(request.getLength(), 1024, 65536)];
            for (int length = in.read(chunk); length >= 0; length = in.read(chunk)) {
                if (length > limit - body.size()) {
                    throw tooLarge(limit);
                }
                // A second more for each MiB, so that a large body on a slow link still arrives.
                if (System.nanoTime() - started
                        > RECEIVE_TIME.plusSeconds(body.size() >> 20).toNanos()) {
                    throw tooSlow();
                }
                share.add(length);
                body.write(chunk, 0, length);
            }
            bodyIsRead = true;
            return body.toByteArray();
        } catch (IOException stalled) {
            throw tooSlow();
        } finally {
            endPoint().setIdleTimeout(usualIdle);
        }
    }

    /** The body as it arrives, with no limit but the connection's idle time. */
    public InputStream bodyStream() {
        return Content.Source.asInputStream(request);
    }

    /** Is cancelled when the client goes away. Call it once the body has been read. */
    public synchronized Cancellation onDisconnect() {
        Cancellation gone = new Cancellation();
        schedulePoll(gone);
        return gone;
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
        // Not closed after a failure: that would end the reply as if it were whole.
        OutputStream out = Response.asBufferedOutputStream(request, response);
        JsonText.write(object, out);
        out.close();
    }

    public void sendText(int status, String text) throws IOException {
        send(status, "text/plain; charset=utf-8", text.getBytes(UTF_8));
    }

    public void send(int status, String type, byte[] content) throws IOException {
        response.getHeaders().put(HttpHeader.CONTENT_LENGTH, content.length);
        begin(status, type);
        Content.Sink.write(response, true, ByteBuffer.wrap(content));
    }

    /** Starts a reply that is written as it comes, unbuffered. Close the stream to end it. */
    public OutputStream stream(int status, String type) {
        begin(status, type);
        return Content.Sink.asOutputStream(response);
    }

    void setPathParameters(Map<String, String> parameters) {
        pathParameters = parameters;
    }

    /** From here on the connection may carry the next request, which a poll must not read. */
    synchronized void stopPolling() {
        answered = true;
        if (disconnectPoll != null) {
            disconnectPoll.cancel();
        }
    }

    private void begin(int status, String type) {
        stopPolling();
        if (status >= 400 && !bodyIsRead && header("Expect").isEmpty()) {
            discardBody();
        }
        response.setStatus(status);
        setHeader("Content-Type", type);
        setHeader("X-Content-Type-Options", "nosniff");
    }

    /** Most clients send all of a body before they read, and would see a broken pipe in place of the refusal. */
    private void discardBody() {
        long deadline = System.nanoTime() + DISCARD_TIME.toNanos();
        long usualIdle = endPoint().getIdleTimeout();
        endPoint().setIdleTimeout(DISCARD_IDLE_MILLIS);
        try {
            InputStream in = bodyStream();
            byte[] chunk = new byte[16384];
            while (in.read(chunk) >= 0 && deadline - System.nanoTime() > 0) {
                // Only to let the client finish.
            }
        } catch (IOException stalled) {
            // It is not sending, so it can read.
        } finally {
            endPoint().setIdleTimeout(usualIdle);
        }
    }

    private void schedulePoll(Cancellation gone) {
        disconnectPoll = request.getComponents()
                .getScheduler()
                .schedule(() -> poll(gone), DISCONNECT_POLL_MILLIS, TimeUnit.MILLISECONDS);
    }

    /** Jetty does not read a connection while a request is handled, so it would not see the client leave. */
    private synchronized void poll(Cancellation gone) {
        if (answered) {
            return;
        }
        int read;
        try {
            read = endPoint().fill(BufferUtil.allocate(1024));
        } catch (IOException reset) {
            read = -1;
        }
        if (read < 0) {
            gone.cancel();
            return;
        }
        if (read > 0) {
            // Part of a pipelined request is lost now. Closing tells the client to send it again.
            setHeader("Connection", "close");
        }
        schedulePoll(gone);
    }

    private EndPoint endPoint() {
        return request.getConnectionMetaData().getConnection().getEndPoint();
    }

    private static HttpError tooLarge(int limit) {
        return new HttpError(413, "the body is over the limit of %d bytes; pass large data in files".formatted(limit));
    }

    private static HttpError tooSlow() {
        // Not 408, which tells a client that its command ran.
        return new HttpError(
                400, "the body did not arrive within the limit of %d seconds".formatted(RECEIVE_TIME.toSeconds()));
    }
}
