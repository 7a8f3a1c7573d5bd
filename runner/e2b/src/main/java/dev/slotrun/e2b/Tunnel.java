package dev.slotrun.e2b;

import dev.slotrun.base.Budget;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import org.eclipse.jetty.io.AbstractConnection;
import org.eclipse.jetty.util.Blocker;
import org.eclipse.jetty.util.BufferUtil;

/** A client's connection after an upgrade, such as to WebSocket: plain bytes to and from a sandbox's listener. */
final class Tunnel extends AbstractConnection implements org.eclipse.jetty.io.Connection.UpgradeTo {
    private static final int BUFFERS_BYTES = 96 << 10;

    private final String owner;
    private final Link link;
    private final ByteBuffer fromSandbox;
    private ByteBuffer early = BufferUtil.EMPTY_BUFFER;

    /** {@code fromSandbox} holds what the listener sent behind its reply. */
    Tunnel(Call call, Link link, ByteBuffer fromSandbox) {
        super(call.endPoint(), call.request.getComponents().getExecutor());
        this.owner = call.owner();
        this.link = link;
        this.fromSandbox = fromSandbox;
    }

    static void writeAll(Link link, ByteBuffer data) throws IOException {
        while (data.hasRemaining()) {
            link.channel().write(data);
        }
    }

    @Override
    public void onUpgradeTo(ByteBuffer fromClient) {
        early = BufferUtil.copy(fromClient);
    }

    @Override
    public void onOpen() {
        super.onOpen();
        getEndPoint().setIdleTimeout(0);
        pump(this::toSandbox);
        pump(this::toClient);
    }

    private interface Direction {
        void copy() throws IOException;
    }

    private void pump(Direction direction) {
        Thread.startVirtualThread(() -> {
            try {
                direction.copy();
            } catch (IOException | Budget.Exhausted ended) {
                // Closed by either side, which is how a tunnel ends; or its owner has too many.
            } finally {
                link.close();
                close();
            }
        });
    }

    private void toSandbox() throws IOException {
        try (Budget.Hold _ = Budget.HEAP.reserve(owner, BUFFERS_BYTES, Duration.ZERO)) {
            copyToSandbox();
        }
    }

    private void copyToSandbox() throws IOException {
        writeAll(link, early);
        ByteBuffer buffer = BufferUtil.allocate(1 << 15);
        for (int count; (count = getEndPoint().fill(buffer)) >= 0; BufferUtil.clear(buffer)) {
            writeAll(link, buffer);
            if (count == 0) {
                try (Blocker.Callback readable = Blocker.callback()) {
                    getEndPoint().fillInterested(readable);
                    readable.block();
                }
            }
        }
    }

    private void toClient() throws IOException {
        while (true) {
            try (Blocker.Callback written = Blocker.callback()) {
                getEndPoint().write(written, fromSandbox);
                written.block();
            }
            if (link.channel().read(fromSandbox.clear()) < 0) {
                return;
            }
            fromSandbox.flip();
        }
    }

    @Override
    public void onFillable() {
        // Never called: `toSandbox` waits with a callback of its own.
    }
}
