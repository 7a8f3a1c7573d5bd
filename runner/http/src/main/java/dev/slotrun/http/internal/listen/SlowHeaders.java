package dev.slotrun.http.internal.listen;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.slotrun.base.Chore;
import dev.slotrun.http.internal.flow.Allowance;
import dev.slotrun.http.internal.proxy.TunnelEnd;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.WeakHashMap;
import org.eclipse.jetty.http.HttpParser;
import org.eclipse.jetty.http2.HTTP2Connection;
import org.eclipse.jetty.io.Connection;
import org.eclipse.jetty.io.EndPoint;
import org.eclipse.jetty.io.ssl.SslConnection;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.internal.HttpConnection;

/** Jetty's idle timeout starts again at each byte, so it never ends a client that trickles its headers. This does. */
public final class SlowHeaders {
    private static final Duration LIMIT = Allowance.AT_FIRST;

    private static final byte[] REFUSAL = ("HTTP/1.1 400 Bad Request\r\nConnection: close\r\n"
                    + "Content-Type: text/plain\r\n\r\nthe headers did not arrive within the limit of "
                    + LIMIT.toSeconds() + " seconds")
            .getBytes(US_ASCII);

    private final ServerConnector connector;
    private final Map<Connection, Activity> activity = new WeakHashMap<>();

    /** How many streams a connection had opened when it was last seen at work. */
    private record Activity(long streams, long time) {}

    private SlowHeaders(ServerConnector connector) {
        this.connector = connector;
    }

    public static Chore watch(ServerConnector connector) {
        return Chore.start(
                "deadlines on port " + connector.getLocalPort(),
                Duration.ofSeconds(1),
                new SlowHeaders(connector)::look);
    }

    private void look() {
        for (EndPoint socket : connector.getConnectedEndPoints()) {
            EndPoint client = socket.getConnection() instanceof SslConnection tls ? tls.getSslEndPoint() : socket;
            Connection connection = client.getConnection();
            if (connection instanceof HttpConnection http) {
                refuseIfOverdue(http.getParser(), client, socket);
            } else if (connection != null && !(connection instanceof TunnelEnd) && isOverdue(connection)) {
                socket.close();
            }
        }
    }

    /** For a connection that is still in its handshake, or speaks HTTP/2, where pings would keep it for ever. */
    private boolean isOverdue(Connection connection) {
        long now = System.currentTimeMillis();
        if (!(connection instanceof HTTP2Connection http2) || http2.getMessagesIn() == 0) {
            return now - connection.getCreatedTimeStamp() > LIMIT.toMillis();
        }
        Activity last = activity.get(http2);
        if (last == null
                || last.streams() != http2.getMessagesIn()
                || !http2.getSession().getStreams().isEmpty()) {
            activity.put(http2, new Activity(http2.getMessagesIn(), now));
            return false;
        }
        return now - last.time() > connector.getIdleTimeout();
    }

    private static void refuseIfOverdue(HttpParser parser, EndPoint client, EndPoint socket) {
        if (parser.isStart() || !parser.inHeaderState()) {
            return;
        }
        long late = System.nanoTime() - parser.getBeginNanoTime() - LIMIT.toNanos();
        if (late > 0) {
            try {
                client.flush(ByteBuffer.wrap(REFUSAL));
            } catch (IOException _) {
                // It has left.
            }
            socket.close();
        }
    }
}
