package dev.slotrun.http.internal.proxy;

import dev.slotrun.base.Budget;
import dev.slotrun.http.Upstream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.Executor;
import org.eclipse.jetty.io.AbstractConnection;
import org.eclipse.jetty.io.Connection;
import org.eclipse.jetty.io.EndPoint;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.util.Blocker;
import org.eclipse.jetty.util.BufferUtil;

/** One of two connections that pass plain bytes to each other after an upgrade, such as to WebSocket. */
public class TunnelEnd extends AbstractConnection implements Connection.UpgradeTo {
    private static final int BUFFER_BYTES = 48 << 10;

    private final Upstream upstream;
    private final String user;
    private ByteBuffer early = BufferUtil.EMPTY_BUFFER;

    private TunnelEnd(EndPoint end, Executor executor, Upstream upstream, String user) {
        super(end, executor);
        this.upstream = upstream;
        this.user = user;
    }

    /** Takes the listener's end over, and returns the client's. Nothing moves before that has had its reply. */
    static TunnelEnd between(Request request, EndPoint listener, Upstream upstream, String user) {
        EndPoint client = request.getConnectionMetaData().getConnection().getEndPoint();
        Executor executor = request.getComponents().getExecutor();
        TunnelEnd far = new TunnelEnd(listener, executor, upstream, user);
        listener.upgrade(far);
        Request.addCompletionListener(request, failure -> {
            if (failure != null) {
                upstream.close();
            }
        });
        return new TunnelEnd(client, executor, upstream, user) {
            @Override
            public void onOpen() {
                super.onOpen();
                client.setIdleTimeout(0);
                Thread.startVirtualThread(() -> pumpTo(listener));
                Thread.startVirtualThread(() -> far.pumpTo(client));
            }
        };
    }

    @Override
    public void onUpgradeTo(ByteBuffer behindTheHeaders) {
        early = BufferUtil.copy(behindTheHeaders);
    }

    final void pumpTo(EndPoint other) {
        try (Budget.Hold _ = Budget.HEAP.reserve(user, BUFFER_BYTES, Duration.ZERO)) {
            write(other, early);
            ByteBuffer buffer = BufferUtil.allocate(BUFFER_BYTES);
            for (int count; (count = getEndPoint().fill(buffer)) >= 0; BufferUtil.clear(buffer)) {
                if (count > 0) {
                    write(other, buffer);
                } else {
                    try (Blocker.Callback readable = Blocker.callback()) {
                        getEndPoint().fillInterested(readable);
                        readable.block();
                    }
                }
            }
        } catch (IOException | Budget.Exhausted ended) {
            // Closed by either side, which is how a tunnel ends; or its user has too many.
        } finally {
            upstream.close();
            other.close();
            close();
        }
    }

    private static void write(EndPoint end, ByteBuffer content) throws IOException {
        try (Blocker.Callback written = Blocker.callback()) {
            end.write(written, content);
            written.block();
        }
    }

    @Override
    public void onFillable() {
        // Never called: `pumpTo` waits with a callback of its own.
    }
}
