package dev.slotrun.http.internal.flow;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.TimeUnit;
import org.eclipse.jetty.http.HttpVersion;
import org.eclipse.jetty.io.EndPoint;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.BufferUtil;
import org.eclipse.jetty.util.thread.Scheduler;
import org.jspecify.annotations.Nullable;

/**
 * Notices a client that leaves while its request is handled, when Jetty does not read an HTTP/1 connection.
 *
 * <p>One that has only closed its sending side looks the same, and still waits for its reply. They differ in what a write
 * does, so both get interim replies, which HTTP/1.1 has every client skip. Beside a reply there is no room for those, so
 * then anything that the client sends is taken for leaving.
 */
public final class Departure {
    private static final long POLL_MILLIS = 100;
    private static final long FIRST_PROBE_MILLIS = 20;
    private static final long LONGEST_PROBE_MILLIS = 10_000;
    private static final byte[] INTERIM = "HTTP/1.1 100 Continue\r\n\r\n".getBytes(US_ASCII);

    private final Request request;
    private final Response response;
    private final boolean besideReply;
    private final Runnable action;
    private final EndPoint client;
    private final long idleMillis;
    private Scheduler.@Nullable Task task;
    private long probeMillis = FIRST_PROBE_MILLIS;
    private boolean stopped;

    public Departure(Request request, Response response, boolean besideReply, Runnable action) {
        this.request = request;
        this.response = response;
        this.besideReply = besideReply;
        this.action = action;
        this.client = request.getConnectionMetaData().getConnection().getEndPoint();
        this.idleMillis = client.getIdleTimeout();
    }

    /** The body must have been read. */
    public synchronized void start() {
        if (stopped) {
            return;
        }
        if (speaks(HttpVersion.HTTP_2)) {
            request.addFailureListener(_ -> action.run());
            return;
        }
        if (besideReply) {
            // A client may take as long as it likes to read a stream.
            client.setIdleTimeout(0);
        }
        lookIn(POLL_MILLIS);
    }

    /** From here on the connection may carry the next request. */
    public synchronized void stop() {
        if (task != null && !stopped) {
            task.cancel();
            if (besideReply) {
                client.setIdleTimeout(idleMillis);
            }
        }
        stopped = true;
    }

    private void lookIn(long millis) {
        task = request.getComponents().getScheduler().schedule(this::look, millis, TimeUnit.MILLISECONDS);
    }

    private synchronized void look() {
        if (stopped) {
            return;
        }
        try {
            int read = client.fill(BufferUtil.allocate(1024));
            if (read == 0) {
                lookIn(POLL_MILLIS);
                return;
            }
            if (!besideReply && mayStillListen(read < 0)) {
                return;
            }
        } catch (IOException _) {
            // Reset.
        }
        if (besideReply) {
            client.close();
        }
        action.run();
    }

    /** If so, it has arranged the next look. */
    private boolean mayStillListen(boolean hasStoppedSending) throws IOException {
        // Part of a pipelined request may be lost now. Closing tells the client to send it again.
        response.getHeaders().put("Connection", "close");
        if (!hasStoppedSending) {
            lookIn(POLL_MILLIS);
            return true;
        }
        if (client.isOpen() && speaks(HttpVersion.HTTP_1_1) && client.flush(ByteBuffer.wrap(INTERIM))) {
            lookIn(probeMillis);
            probeMillis = Math.min(8 * probeMillis, LONGEST_PROBE_MILLIS);
            return true;
        }
        return false;
    }

    private boolean speaks(HttpVersion version) {
        return request.getConnectionMetaData().getHttpVersion() == version;
    }
}
