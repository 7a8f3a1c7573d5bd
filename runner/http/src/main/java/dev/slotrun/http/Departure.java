package dev.slotrun.http;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.slotrun.Cancellation;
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
 * Notices a client that leaves while its request is handled, when Jetty does not read the connection.
 *
 * <p>One that has only closed its sending side looks the same, and still waits for its reply. They differ in what a write
 * does, so both get interim replies, which HTTP/1.1 has every client skip.
 */
final class Departure {
    private static final long POLL_MILLIS = 200;
    private static final long FIRST_PROBE_MILLIS = 20;
    private static final long LONGEST_PROBE_MILLIS = 10_000;
    private static final byte[] INTERIM = "HTTP/1.1 100 Continue\r\n\r\n".getBytes(US_ASCII);

    final Cancellation gone = new Cancellation();
    private final Request request;
    private final Response response;
    private Scheduler.@Nullable Task task;
    private long probeMillis = FIRST_PROBE_MILLIS;
    private boolean stopped;

    Departure(Request request, Response response) {
        this.request = request;
        this.response = response;
        lookIn(POLL_MILLIS);
    }

    /** From here on the connection may carry the reply and the next request. */
    synchronized void stop() {
        stopped = true;
        if (task != null) {
            task.cancel();
        }
    }

    private synchronized void lookIn(long millis) {
        task = request.getComponents().getScheduler().schedule(this::look, millis, TimeUnit.MILLISECONDS);
    }

    private synchronized void look() {
        if (stopped) {
            return;
        }
        EndPoint client = request.getConnectionMetaData().getConnection().getEndPoint();
        try {
            int read = client.fill(BufferUtil.allocate(1024));
            if (read != 0) {
                // Part of a pipelined request may be lost now. Closing tells the client to send it again.
                response.getHeaders().put("Connection", "close");
            }
            if (read >= 0) {
                lookIn(POLL_MILLIS);
                return;
            }
            if (client.isOpen()
                    && request.getConnectionMetaData().getHttpVersion() == HttpVersion.HTTP_1_1
                    && client.flush(ByteBuffer.wrap(INTERIM))) {
                lookIn(probeMillis);
                probeMillis = Math.min(8 * probeMillis, LONGEST_PROBE_MILLIS);
                return;
            }
        } catch (IOException _) {
            // Reset.
        }
        gone.cancel();
    }
}
