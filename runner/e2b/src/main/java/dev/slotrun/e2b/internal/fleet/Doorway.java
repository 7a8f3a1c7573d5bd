package dev.slotrun.e2b.internal.fleet;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.http.HttpError;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.channels.Channels;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** A port on a sandbox's loopback that the service answers, until the sandbox is paused or ends. */
public final class Doorway {
    /** Further clients wait in the sandbox. */
    private static final int MAX_CLIENTS = 128;

    private static final int BUFFER_BYTES = 16 << 10;

    /** Serves one client, which is closed afterwards. What it dialled is the sandbox's word, and proves nothing. */
    public interface Keeper {
        void serve(Client client, InetSocketAddress dialled) throws IOException;
    }

    /** The plain bytes of one connection from inside. */
    public record Client(InputStream in, OutputStream out, Closeable connection) {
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

    private Doorway() {}

    /** Returns once the port listens. */
    public static void open(Sandbox sandbox, int port, Keeper keeper) {
        try (Link link = sandbox.openIfRunning("listen", Map.of("port", port))) {
            link.receive();
        }
        Thread.startVirtualThread(() -> {
            Semaphore places = new Semaphore(MAX_CLIENTS);
            while (sandbox.isRunning()) {
                places.acquireUninterruptibly();
                acceptOne(sandbox, port, keeper, places::release);
            }
        });
    }

    private static void acceptOne(Sandbox sandbox, int port, Keeper keeper, Runnable atEnd) {
        Link link = null;
        try {
            link = sandbox.openIfRunning("accept", Map.of("port", port));
            JsonNode dialled = link.receiveJson();
            var target = InetSocketAddress.createUnresolved(
                    dialled.path("address").asText(), dialled.path("port").asInt() & 0xffff);
            Link accepted = link;
            Thread.startVirtualThread(() -> {
                try (accepted) {
                    var channel = accepted.channel();
                    keeper.serve(
                            new Client(
                                    Channels.newInputStream(channel),
                                    Channels.newOutputStream(channel),
                                    accepted::close),
                            target);
                } catch (IOException | HttpError _) {
                    // The client sees its connection closed.
                } finally {
                    atEnd.run();
                }
            });
        } catch (HttpError _) {
            Optional.ofNullable(link).ifPresent(Link::close);
            atEnd.run();
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(200));
        }
    }

    private static void copy(InputStream from, OutputStream to) throws IOException {
        byte[] buffer = new byte[BUFFER_BYTES];
        for (int count; (count = from.read(buffer)) >= 0; ) {
            to.write(buffer, 0, count);
        }
    }
}
