package dev.slotrun.http;

import dev.slotrun.base.Chore;
import dev.slotrun.http.internal.listen.Gateway;
import dev.slotrun.http.internal.listen.SlowHeaders;
import dev.slotrun.http.internal.listen.WholeChunks;
import java.io.IOException;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.security.KeyStore;
import java.util.Objects;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.ConnectionFactory;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.HttpConfiguration;
import org.eclipse.jetty.server.NetworkConnectionLimit;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.util.Callback;
import org.eclipse.jetty.util.thread.QueuedThreadPool;
import org.jspecify.annotations.Nullable;

/**
 * Jetty, on one port. A few requests at a time are answered on the thread that read them, which saves four hand-overs
 * between threads in a step. Any further one gets a virtual thread.
 */
public final class WebServer implements AutoCloseable {
    private static final int MAX_CONNECTIONS = 4096;
    private static final int MAX_GATEWAY_CONNECTIONS = 8192;
    private static final int DIRECT_REQUESTS = 8;
    private static final long IDLE_MILLIS = 120_000;

    private final QueuedThreadPool threads = new QueuedThreadPool(16 + DIRECT_REQUESTS, 2);
    private final Server jetty = new Server(threads);
    private final Semaphore direct = new Semaphore(DIRECT_REQUESTS);
    private final ExecutorService requests = Executors.newVirtualThreadPerTaskExecutor();
    private final ServerConnector connector;
    private final InetAddress address;
    private @Nullable Chore deadlines;

    private WebServer(String host, int port, String portFlag, int maxConnections, ConnectionFactory... protocols)
            throws IOException {
        if (port < 0 || port > 65535) {
            throw new IllegalArgumentException(portFlag + " " + port + " is not a port; use 0 to 65535");
        }
        try {
            address = InetAddress.getByName(host);
        } catch (UnknownHostException error) {
            throw new IllegalArgumentException("--host " + host + " is not an address; try 127.0.0.1", error);
        }
        // close() has waited for replies already. One that is still going then, such as an event stream, is cut.
        threads.setStopTimeout(200);
        connector = new ServerConnector(jetty, 0, 1, protocols);
        connector.setHost(address.getHostAddress());
        connector.setPort(port);
        connector.setIdleTimeout(IDLE_MILLIS);
        connector.setAcceptQueueSize(1024);
        jetty.addConnector(connector);
        jetty.addBean(new NetworkConnectionLimit(maxConnections, jetty));
        try {
            connector.open();
        } catch (IOException error) {
            String cause = Objects.requireNonNullElse(error.getCause(), error).getMessage();
            throw new IOException(
                    "cannot listen on %s port %d (%s); choose another %s, or 0 for a free one"
                            .formatted(host, port, cause, portFlag),
                    error);
        }
    }

    /** For plain HTTP/1. Takes the port at once, so that one in use is found before anything else is started. */
    public static WebServer bind(String host, int port) throws IOException {
        return bind(host, port, "--port");
    }

    /** As above. The flag is where the port came from, for errors. */
    public static WebServer bind(String host, int port, String portFlag) throws IOException {
        HttpConfiguration http = configuration();
        // For artifacts' ids and filenames. Routes keeps an encoded slash or percent sign out of every other parameter.
        http.setUriCompliance(UriCompliance.DEFAULT.with(
                "slotrun",
                // Browsers send the brackets of a loop's item as they are.
                UriCompliance.Violation.ILLEGAL_PATH_CHARACTERS,
                // A step's file may have a backslash or a tab in its name.
                UriCompliance.Violation.SUSPICIOUS_PATH_CHARACTERS,
                UriCompliance.Violation.AMBIGUOUS_PATH_SEPARATOR,
                UriCompliance.Violation.AMBIGUOUS_PATH_ENCODING));
        return new WebServer(host, port, portFlag, MAX_CONNECTIONS, new WholeChunks(http));
    }

    /**
     * As {@link #bind}, for a port whose requests may be {@linkplain Exchange#forward forwarded}. It speaks HTTP/1 and 2,
     * with TLS and without, and lets any path through, so its routes go by {@link Exchange#rawPath}.
     *
     * @param portFlag where the port came from, for errors
     * @param identity a key with an empty password, and its chain
     */
    public static WebServer bindGateway(String host, int port, String portFlag, KeyStore identity) throws IOException {
        var server = new WebServer(
                host, port, portFlag, MAX_GATEWAY_CONNECTIONS, Gateway.protocols(configuration(), identity));
        Gateway.addProxy(server.jetty);
        return server;
    }

    private static HttpConfiguration configuration() {
        HttpConfiguration http = new HttpConfiguration();
        http.setSendServerVersion(false);
        // Its cache of header lines costs 100 KiB a connection.
        http.setHeaderCacheSize(0);
        return http;
    }

    public int port() {
        return connector.getLocalPort();
    }

    public InetAddress address() {
        return address;
    }

    public boolean isLoopback() {
        return address.isLoopbackAddress();
    }

    public void start(Route route) throws IOException {
        jetty.setHandler(new Handler.Abstract() {
            @Override
            public boolean handle(Request request, Response response, Callback callback) {
                // A command may run for longer than a connection may idle.
                request.addIdleTimeoutListener(_ -> false);
                Exchange exchange = new Exchange(request, response);
                if (!direct.tryAcquire()) {
                    requests.execute(() -> exchange.answerWith(route, callback));
                    return true;
                }
                try {
                    exchange.answerWith(route, callback);
                } finally {
                    direct.release();
                }
                return true;
            }
        });
        try {
            jetty.start();
        } catch (Exception error) {
            throw new IOException("cannot start the web server: " + error.getMessage(), error);
        }
        deadlines = SlowHeaders.watch(connector);
    }

    /** Gives the replies that are being written a moment to finish. */
    @Override
    public void close() throws IOException {
        try (Chore _ = deadlines) {
            requests.shutdown();
            long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(2);
            boolean _ = direct.tryAcquire(DIRECT_REQUESTS, deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
            requests.awaitTermination(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
            jetty.stop();
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        } catch (Exception error) {
            throw new IOException(error);
        } finally {
            connector.close();
        }
    }
}
