package dev.slotrun.http;

import java.nio.channels.SocketChannel;

/** An open connection to another program's listener, for one request. Any thread may close it at any time. */
public interface Upstream extends AutoCloseable {
    SocketChannel channel();

    /** Has {@link #close} run the action first, since a selector never hears of a channel that is closed under it. */
    void beforeClose(Runnable action);

    @Override
    void close();
}
