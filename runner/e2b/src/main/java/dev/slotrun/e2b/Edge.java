package dev.slotrun.e2b;

import dev.slotrun.base.Chore;
import dev.slotrun.http.SlowHeaders;
import java.io.IOException;
import java.security.KeyStore;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;
import org.eclipse.jetty.alpn.server.ALPNServerConnectionFactory;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.http2.HTTP2Connection;
import org.eclipse.jetty.http2.server.AbstractHTTP2ServerConnectionFactory;
import org.eclipse.jetty.http2.server.HTTP2CServerConnectionFactory;
import org.eclipse.jetty.http2.server.HTTP2ServerConnectionFactory;
import org.eclipse.jetty.io.Connection;
import org.eclipse.jetty.io.EofException;
import org.eclipse.jetty.server.DetectorConnectionFactory;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.HttpConfiguration;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.NetworkConnectionLimit;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.SecureRequestCustomizer;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.SslConnectionFactory;
import org.eclipse.jetty.util.Callback;
import org.eclipse.jetty.util.ssl.SslContextFactory;
import org.eclipse.jetty.util.thread.QueuedThreadPool;
import org.jspecify.annotations.Nullable;

/** The listener. It tells TLS from plain HTTP by the first bytes, so one port and one domain serve both. */
final class Edge implements AutoCloseable {
    static final long IDLE_MILLIS = 120_000;
    private static final int MAX_CONNECTIONS = 8192;

    private final Server jetty = new Server(new QueuedThreadPool(16, 2));
    private final ServerConnector connector;
    private final Map<Connection, Activity> activity = new WeakHashMap<>();
    private @Nullable Chore deadlines;

    /** How many streams a connection had opened when it was last seen at work. */
    private record Activity(long streams, long time) {}

    /** Takes the port at once, so that one in use is found before a template is built. */
    Edge(String host, int port, KeyStore identity) throws IOException {
        HttpConfiguration http = new HttpConfiguration();
        http.setSendServerVersion(false);
        http.setSendDateHeader(false);
        http.setHeaderCacheSize(0);
        http.setRequestHeaderSize(1 << 15);
        http.setMaxResponseHeaderSize(1 << 16);
        // What a path means is for the sandbox's listener to say. None is ever looked up on the host.
        http.setUriCompliance(UriCompliance.UNSAFE);
        http.addCustomizer(new SecureRequestCustomizer(false));
        SslContextFactory.Server tls = new SslContextFactory.Server();
        tls.setKeyStore(identity);
        tls.setKeyStorePassword("");
        ALPNServerConnectionFactory alpn = new ALPNServerConnectionFactory("h2", "http/1.1");
        alpn.setDefaultProtocol("http/1.1");
        HttpConnectionFactory http1 = new HttpConnectionFactory(http);
        http1.setInputBufferSize(1 << 16);
        connector = new ServerConnector(
                jetty,
                0,
                1,
                new DetectorConnectionFactory(new SslConnectionFactory(tls, alpn.getProtocol())),
                http1,
                forStreams(new HTTP2CServerConnectionFactory(http)),
                alpn,
                forStreams(new HTTP2ServerConnectionFactory(http)));
        connector.setHost(host);
        connector.setPort(port);
        connector.setIdleTimeout(IDLE_MILLIS);
        connector.setAcceptQueueSize(1024);
        jetty.addConnector(connector);
        jetty.addBean(new NetworkConnectionLimit(MAX_CONNECTIONS, jetty));
        try {
            connector.open();
        } catch (IOException error) {
            String cause = Objects.requireNonNullElse(error.getCause(), error).getMessage();
            throw new IOException(
                    "cannot listen on %s port %d (%s); choose another --e2b-port".formatted(host, port, cause), error);
        }
    }

    private static AbstractHTTP2ServerConnectionFactory forStreams(AbstractHTTP2ServerConnectionFactory http2) {
        http2.setStreamIdleTimeout(-1);
        // Browsers then open WebSockets over HTTP/1.1, which is what listeners speak.
        http2.setConnectProtocolEnabled(false);
        return http2;
    }

    int port() {
        return connector.getLocalPort();
    }

    void start(Router router) throws IOException {
        jetty.setHandler(new Handler.Abstract.NonBlocking() {
            @Override
            public boolean handle(Request request, Response response, Callback callback) {
                request.addIdleTimeoutListener(_ -> false);
                Thread.startVirtualThread(() -> answer(router, new Call(request, response), callback));
                return true;
            }
        });
        try {
            jetty.start();
        } catch (Exception error) {
            throw new IOException("cannot start the E2B listener: " + error.getMessage(), error);
        }
        deadlines = SlowHeaders.watch(connector, this::isOverdue);
    }

    /** For a connection that is still in its handshake, or speaks HTTP/2, where pings would keep it for ever. */
    private boolean isOverdue(Connection connection) {
        long now = System.currentTimeMillis();
        if (connection instanceof Tunnel) {
            return false;
        }
        if (!(connection instanceof HTTP2Connection http2) || http2.getMessagesIn() == 0) {
            return now - connection.getCreatedTimeStamp() > SlowHeaders.LIMIT.toMillis();
        }
        Activity last = activity.get(http2);
        if (last == null
                || last.streams() != http2.getMessagesIn()
                || !http2.getSession().getStreams().isEmpty()) {
            activity.put(http2, new Activity(http2.getMessagesIn(), now));
            return false;
        }
        return now - last.time() > IDLE_MILLIS;
    }

    private static void answer(Router router, Call call, Callback callback) {
        try {
            try {
                call.tab.cover(() -> {
                    router.serve(call);
                    return call;
                });
            } finally {
                call.tab.close();
                call.stopWatching();
                call.body.release();
            }
            callback.succeeded();
        } catch (IOException clientGone) {
            callback.failed(new EofException(clientGone));
        } catch (RuntimeException | Error fault) {
            callback.failed(fault);
        }
    }

    @Override
    public void close() throws IOException {
        try (Chore _ = deadlines) {
            jetty.stop();
        } catch (Exception error) {
            throw new IOException(error);
        } finally {
            connector.close();
        }
    }
}
