package dev.slotrun.http.internal.proxy;

import java.io.IOException;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.Map;
import java.util.Objects;
import org.eclipse.jetty.io.ClientConnector;
import org.eclipse.jetty.io.EndPoint;
import org.eclipse.jetty.io.ManagedSelector;
import org.eclipse.jetty.io.SocketChannelEndPoint;
import org.eclipse.jetty.io.Transport;
import org.eclipse.jetty.util.thread.Scheduler;
import org.jspecify.annotations.Nullable;

/** Gives Jetty's client a connection that is open already. All of its own transports dial an address. */
final class HandedOver implements Transport {
    private final SocketChannel channel;
    private volatile @Nullable EndPoint endPoint;

    HandedOver(SocketChannel channel) {
        this.channel = channel;
    }

    @Override
    public void connect(SocketAddress none, Map<String, Object> context) {
        ((ClientConnector) Objects.requireNonNull(context.get(ClientConnector.CONTEXT_KEY))).accept(channel, context);
    }

    @Override
    public EndPoint newEndPoint(
            Scheduler scheduler, ManagedSelector selector, SelectableChannel same, SelectionKey key) {
        EndPoint made = new SocketChannelEndPoint(channel, selector, key, scheduler) {
            // A listener that has stopped reading may still have answered. Its end shows when that is read.
            @Override
            public boolean flush(ByteBuffer... buffers) {
                try {
                    return super.flush(buffers);
                } catch (IOException _) {
                    for (ByteBuffer buffer : buffers) {
                        buffer.position(buffer.limit());
                    }
                    return true;
                }
            }
        };
        endPoint = made;
        return made;
    }

    EndPoint endPoint() {
        return Objects.requireNonNull(endPoint);
    }

    void close() {
        if (endPoint != null) {
            endPoint().close();
        }
    }
}
