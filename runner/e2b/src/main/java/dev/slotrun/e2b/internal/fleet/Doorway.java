package dev.slotrun.e2b.internal.fleet;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.Budget;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.http.HttpError;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/** A port on a sandbox's loopback that the service answers, until the sandbox is paused or ends. */
public final class Doorway implements AutoCloseable {
    /** Further clients wait in the sandbox. */
    private static final int MAX_CLIENTS = 128;

    private static final int BUFFER_BYTES = 16 << 10;
    /** With the buffers of two TLS connections. */
    private static final int HEAP_A_CLIENT = 192 << 10;

    private static final Duration RETRY_AFTER = Duration.ofMillis(200);

    private final Sandbox sandbox;
    private final int port;
    private final Keeper keeper;
    private final Semaphore places = new Semaphore(MAX_CLIENTS);
    private final Set<Link> links = ConcurrentHashMap.newKeySet();
    private volatile boolean closed;

    /** Serves one client, which is closed afterwards. What it dialled is the sandbox's word, and proves nothing. */
    public interface Keeper {
        void serve(Client client, InetSocketAddress dialled, Consumer<Socket> closeWithClient) throws IOException;
    }

    /** The plain bytes of one connection from inside. */
    public record Client(InputStream in, OutputStream out) {
        /** Passes bytes both ways, until the server has no more to say. */
        public void joinTo(Socket server) throws IOException {
            server.setTcpNoDelay(true);
            Thread.startVirtualThread(() -> {
                try (server) {
                    copy(in, server.getOutputStream());
                } catch (IOException _) {
                    // The other direction ends too, with the socket.
                }
            });
            copy(server.getInputStream(), out);
        }
    }

    /** Opens the doorway for the connections that the launcher's filter turns to the service under these rules. */
    public interface Proxy {
        Doorway attend(Sandbox sandbox, Outbound rules);
    }

    private Doorway(Sandbox sandbox, int port, Keeper keeper) {
        this.sandbox = sandbox;
        this.port = port;
        this.keeper = keeper;
    }

    /** Returns once the port listens. */
    public static Doorway open(Sandbox sandbox, int port, Keeper keeper) {
        sandbox.tell("listen", Map.of("port", port));
        Doorway doorway = new Doorway(sandbox, port, keeper);
        Thread.startVirtualThread(doorway::acceptAll);
        return doorway;
    }

    private void acceptAll() {
        while (!closed && sandbox.isRunning()) {
            places.acquireUninterruptibly();
            try {
                acceptOne();
            } catch (HttpError _) {
                places.release();
                // The launcher may be restarting.
                LockSupport.parkNanos(RETRY_AFTER.toNanos());
            }
        }
    }

    private void acceptOne() {
        Link link = sandbox.openIfRunning("accept", Map.of("port", port));
        links.add(link);
        link.beforeClose(() -> links.remove(link));
        try {
            if (closed) {
                throw Refusals.gone();
            }
            JsonNode dialled = link.receiveJson();
            var target = InetSocketAddress.createUnresolved(
                    dialled.path("address").asText(), dialled.path("port").asInt() & 0xffff);
            Thread.startVirtualThread(() -> serve(link, target));
        } catch (HttpError error) {
            link.close();
            throw error;
        }
    }

    private void serve(Link link, InetSocketAddress dialled) {
        try (link;
                var _ = Budget.HEAP.reserve(sandbox.record().owner(), HEAP_A_CLIENT, Duration.ofSeconds(30))) {
            keeper.serve(
                    new Client(Channels.newInputStream(link.channel()), Channels.newOutputStream(link.channel())),
                    dialled,
                    server -> tie(link, server));
        } catch (IOException | HttpError | Budget.Exhausted _) {
            // The client sees its connection closed.
        } finally {
            places.release();
        }
    }

    /** A server that neither reads nor answers would otherwise hold its threads for as long as it likes. */
    private void tie(Link link, Socket server) {
        link.beforeClose(() -> {
            links.remove(link);
            try {
                server.close();
            } catch (IOException _) {
                // It is released all the same.
            }
        });
        if (closed) {
            link.close();
        }
    }

    /** Cuts its clients off. New ones wait in the sandbox for the next doorway. */
    @Override
    public void close() {
        closed = true;
        links.forEach(Link::close);
    }

    private static void copy(InputStream from, OutputStream to) throws IOException {
        byte[] buffer = new byte[BUFFER_BYTES];
        for (int count; (count = from.read(buffer)) >= 0; ) {
            to.write(buffer, 0, count);
        }
    }
}
