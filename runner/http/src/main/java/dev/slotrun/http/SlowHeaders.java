package dev.slotrun.http;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.slotrun.base.Chore;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.function.Predicate;
import org.eclipse.jetty.http.HttpParser;
import org.eclipse.jetty.io.Connection;
import org.eclipse.jetty.io.EndPoint;
import org.eclipse.jetty.io.ssl.SslConnection;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.internal.HttpConnection;

/** Jetty's idle timeout starts again at each byte, so it never ends a client that trickles its headers. This does. */
public final class SlowHeaders {
    public static final Duration LIMIT = Allowance.AT_FIRST;

    private static final byte[] REFUSAL = ("HTTP/1.1 400 Bad Request\r\nConnection: close\r\n"
                    + "Content-Type: text/plain\r\n\r\nthe headers did not arrive within the limit of "
                    + LIMIT.toSeconds() + " seconds")
            .getBytes(US_ASCII);

    private SlowHeaders() {}

    /** {@code isOverdue} judges each connection, inside its TLS if it has that, which does not speak HTTP/1. */
    public static Chore watch(ServerConnector connector, Predicate<Connection> isOverdue) {
        return Chore.start("deadlines on port " + connector.getLocalPort(), Duration.ofSeconds(1), () -> {
            for (EndPoint socket : connector.getConnectedEndPoints()) {
                EndPoint client = socket.getConnection() instanceof SslConnection tls ? tls.getSslEndPoint() : socket;
                switch (client.getConnection()) {
                    case null -> {}
                    case HttpConnection http -> refuseIfOverdue(http.getParser(), client, socket);
                    case Connection other -> {
                        if (isOverdue.test(other)) {
                            socket.close();
                        }
                    }
                }
            }
        });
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
