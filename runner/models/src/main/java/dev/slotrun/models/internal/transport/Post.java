package dev.slotrun.models.internal.transport;

import static dev.slotrun.models.internal.transport.Setback.Kind.BROKEN;
import static dev.slotrun.models.internal.transport.Setback.Kind.REFUSED;
import static dev.slotrun.models.internal.transport.Setback.Kind.UNREACHABLE;
import static dev.slotrun.models.internal.transport.Setback.Kind.UNREADABLE;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.JsonText;
import dev.slotrun.models.Caller;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.SocketTimeoutException;
import java.security.cert.CertificateException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Sends one request and reads its answer. It uses {@link HttpURLConnection}, because the JDK's newer client refuses a
 * host with a {@code _} and has no limit on silence. It follows no redirect, which would take the key along.
 */
public final class Post {
    private static final int CONNECT_MILLIS = 15_000;
    private static final int LONGEST_REFUSAL = 64 << 10;

    private final Endpoint endpoint;
    private final Duration longestSilence;
    private final String provider;

    public Post(Endpoint endpoint, Duration longestSilence) {
        this.endpoint = endpoint;
        this.longestSilence = longestSilence;
        this.provider = endpoint.provider.label();
    }

    /** Returns once the receiver has all of the answer. Throws {@link Setback}, or what the caller or receiver does. */
    public void send(Map<String, Object> request, Receiver receiver, Caller caller) {
        Duration left = caller.remaining();
        var exchange = new FutureTask<>(() -> exchange(request, receiver), true);
        // Virtual, since an interrupt then closes the socket, whatever it is waiting for.
        Thread.ofVirtual().name("model").start(exchange);
        try (var _ = caller.cancellation().onCancel(() -> exchange.cancel(true))) {
            exchange.get(left.toNanos(), TimeUnit.NANOSECONDS);
            return;
        } catch (ExecutionException failed) {
            throw failed.getCause() instanceof RuntimeException own ? own : new IllegalStateException(failed);
        } catch (InterruptedException stopped) {
            Thread.currentThread().interrupt();
        } catch (TimeoutException | CancellationException over) {
            // The caller says which, in its own terms.
        } finally {
            exchange.cancel(true);
        }
        var _ = caller.remaining();
        throw Setback.broken(provider + " did not answer in time");
    }

    private void exchange(Map<String, Object> request, Receiver receiver) {
        HttpURLConnection connection = connect();
        try {
            JsonText.write(request, connection.getOutputStream());
            int status = statusOf(connection);
            if (status / 100 != 2) {
                throw new Refusal(endpoint, status, refusalOf(connection)).setback(connection::getHeaderField);
            }
            read(new Events(connection.getInputStream()), receiver);
        } catch (SocketTimeoutException silent) {
            throw Setback.broken("%s sent nothing for %s".formatted(provider, Backoff.seconds(longestSilence)));
        } catch (IOException lost) {
            throw new Setback(BROKEN, "the connection to %s was lost in its reply (%s)".formatted(provider, lost));
        } finally {
            connection.disconnect();
        }
    }

    private HttpURLConnection connect() {
        try {
            HttpURLConnection connection = endpoint.proxy == null
                    ? (HttpURLConnection) endpoint.url.openConnection(Proxy.NO_PROXY)
                    : endpoint.proxy.open(endpoint.url);
            connection.setRequestMethod("POST");
            // Buffered: in its streaming modes this client drops the body of a 401.
            connection.setDoOutput(true);
            connection.setInstanceFollowRedirects(false);
            connection.setConnectTimeout(CONNECT_MILLIS);
            connection.setReadTimeout(Math.toIntExact(longestSilence.toMillis()));
            connection.setRequestProperty("Content-Type", "application/json");
            connection.setRequestProperty("Accept", "application/json, text/event-stream");
            connection.setRequestProperty("User-Agent", "slotrun");
            // Minutes may pass between two calls, and a firewall forgets an idle connection without a word.
            connection.setRequestProperty("Connection", "close");
            endpoint.headers.forEach(connection::setRequestProperty);
            connection.connect();
            return connection;
        } catch (IOException error) {
            throw unreachable(error);
        }
    }

    private int statusOf(HttpURLConnection connection) throws SocketTimeoutException {
        try {
            return connection.getResponseCode();
        } catch (SocketTimeoutException silent) {
            throw silent;
        } catch (IOException error) {
            throw unreachable(error);
        }
    }

    private static String refusalOf(HttpURLConnection connection) throws IOException {
        InputStream body = connection.getErrorStream();
        return body == null ? "" : new String(body.readNBytes(LONGEST_REFUSAL), UTF_8);
    }

    private void read(Events events, Receiver receiver) throws IOException {
        if (!events.isStream()) {
            JsonNode body = parsed(events.rest());
            boolean isReply = receiver.whole(body);
            requireNoError(body);
            if (!isReply) {
                throw unreadable("it holds no message");
            }
            return;
        }
        for (String data = events.next(); data != null && !data.equals("[DONE]"); data = events.next()) {
            JsonNode event = parsed(data);
            boolean more = receiver.event(event);
            requireNoError(event);
            if (!more) {
                return;
            }
        }
    }

    private JsonNode parsed(String text) {
        return Refusal.parse(text).orElseThrow(() -> unreadable("it is not JSON"));
    }

    /** Once the status has gone out as 200, an error can only come in the body. */
    private void requireNoError(JsonNode body) {
        for (JsonNode holder : new JsonNode[] {body, body.path("choices").path(0)}) {
            if (!holder.path("error").isEmpty()
                    || !holder.path("error").asText("").isEmpty()) {
                throw new Refusal(endpoint, 200, holder.toString()).setback(_ -> null);
            }
        }
    }

    private Setback unreadable(String why) {
        return new Setback(
                UNREADABLE,
                "cannot read the answer of %s (%s); check %s"
                        .formatted(provider, why, endpoint.provider.urlVariable()));
    }

    private Setback unreachable(IOException error) {
        if (error.getCause() instanceof CertificateException) {
            return new Setback(
                    REFUSED,
                    "the certificate of %s is refused (%s); check the name in %s, or add its authority to Java's trust store"
                            .formatted(endpoint.url.getHost(), error.getMessage(), endpoint.provider.urlVariable()));
        }
        boolean lasting = String.valueOf(error.getMessage()).matches(".*Proxy returns \"\\S+ 40[37].*");
        String variables = endpoint.provider.urlVariable()
                + (endpoint.proxy == null ? "" : ", the proxy in %s,".formatted(endpoint.proxy.variable));
        return new Setback(
                lasting ? REFUSED : UNREACHABLE,
                "cannot reach %s at %s (%s); check %s and that the server is up"
                        .formatted(provider, endpoint.url.getHost(), error, variables));
    }
}
