package dev.slotrun.artifacts.internal.live;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.IoErrors;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.math.BigDecimal;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * One HTTP request on a connection of its own, with no proxy, credential or redirect. The JDK's older client starts in
 * a fraction of the newer one's time, and takes the host names with an underscore that containers have.
 *
 * @param method what a failure calls it
 * @param timeout for all of it, however slowly the server sends
 * @param limit on the reply's bytes
 */
record Wire(String method, String url, Duration timeout, int limit) {
    /** For anything but a state. */
    static final int SMALL_REPLY = 1 << 20;

    private static final int SHOWN_OF_A_REFUSAL = 2000;

    byte[] get() throws CallFailed, InterruptedIOException {
        return within(() -> exchange(null));
    }

    /** An empty array sends no body. */
    byte[] post(byte[] json) throws CallFailed, InterruptedIOException {
        return within(() -> exchange(json));
    }

    /** Interrupting a virtual thread closes the socket that it waits on. */
    private byte[] within(Callable<byte[]> exchange) throws CallFailed, InterruptedIOException {
        FutureTask<byte[]> task = new FutureTask<>(exchange);
        Thread.startVirtualThread(task);
        try {
            return task.get(timeout.toNanos(), TimeUnit.NANOSECONDS);
        } catch (TimeoutException _) {
            throw new CallFailed(method, "timeout", "there was no whole answer within " + seconds(timeout) + " s");
        } catch (ExecutionException failure) {
            throw switch (failure.getCause()) {
                case CallFailed refusal -> refusal;
                case UnknownHostException _ -> new CallFailed(method, "unreachable", "its host name is unknown");
                case IOException broken -> new CallFailed(method, "unreachable", IoErrors.describe(broken));
                case null, default -> throw new IllegalStateException(failure);
            };
        } catch (InterruptedException _) {
            throw Loading.interrupted();
        } finally {
            task.cancel(true);
        }
    }

    private byte[] exchange(byte @Nullable [] json) throws IOException, CallFailed {
        var connection = (HttpURLConnection) URI.create(url).toURL().openConnection(Proxy.NO_PROXY);
        try {
            connection.setInstanceFollowRedirects(false);
            connection.setUseCaches(false);
            connection.setRequestProperty("Accept", "application/json");
            connection.setRequestProperty("Connection", "close");
            if (json != null) {
                connection.setRequestProperty("Content-Type", "application/json");
                connection.setDoOutput(true);
                // Only a streamed body is never sent a second time.
                connection.setFixedLengthStreamingMode(json.length);
                try (OutputStream out = connection.getOutputStream()) {
                    out.write(json);
                }
            }
            int status = connection.getResponseCode();
            if (status < 0) {
                throw CallFailed.badReply(method, "the answer is not HTTP; check the URL's scheme and port");
            } else if (status / 100 != 2) {
                throw new CallFailed(method, "http_" + status, reason(connection, status));
            }
            byte[] reply = connection.getInputStream().readNBytes(limit + 1);
            if (reply.length > limit) {
                throw CallFailed.badReply(method, "the answer is larger than the limit of " + limit + " bytes");
            }
            return reply;
        } finally {
            connection.disconnect();
        }
    }

    private static String reason(HttpURLConnection connection, int status) throws IOException {
        if (status / 100 == 3) {
            return "it redirects, which is not followed; give the URL that it leads to";
        }
        InputStream body = connection.getErrorStream();
        String text = body == null ? "" : new String(body.readNBytes(SHOWN_OF_A_REFUSAL), UTF_8).strip();
        return text.isEmpty() ? "it answered with the status " + status : text;
    }

    static String seconds(Duration time) {
        return BigDecimal.valueOf(time.toMillis(), 3).stripTrailingZeros().toPlainString();
    }
}
