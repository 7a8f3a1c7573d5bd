package dev.slotrun.e2b;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** The reply of a streaming Connect call. Closing it stops its timers. */
final class EventStream implements AutoCloseable {
    private static final int LAST = 2;

    private final Call call;
    private final CountDownLatch closed = new CountDownLatch(1);
    private volatile boolean expired;

    EventStream(Call call) {
        this.call = call;
    }

    void keepAlive(Duration period, byte[] message) {
        Thread.startVirtualThread(() -> {
            try {
                while (isOpenAfter(period)) {
                    send(message);
                }
            } catch (IOException clientGone) {
                // The call hears of that by itself.
            }
        });
    }

    void expireAfter(Duration timeout, Runnable action) {
        Thread.startVirtualThread(() -> {
            if (isOpenAfter(timeout)) {
                expired = true;
                action.run();
            }
        });
    }

    boolean hasExpired() {
        return expired;
    }

    private boolean isOpenAfter(Duration wait) {
        try {
            return !closed.await(wait.toMillis(), TimeUnit.MILLISECONDS);
        } catch (InterruptedException interrupted) {
            return false;
        }
    }

    synchronized void send(byte[] message) throws IOException {
        if (closed.getCount() > 0) {
            call.write(envelope(0, message));
        }
    }

    /** Follows {@link #close}. */
    synchronized void end(byte[] json) throws IOException {
        call.stopWatching();
        call.reply.write(true, envelope(LAST, json));
    }

    private static ByteBuffer envelope(int flags, byte[] message) {
        return ByteBuffer.allocate(5 + message.length)
                .put((byte) flags)
                .putInt(message.length)
                .put(message)
                .flip();
    }

    @Override
    public void close() {
        closed.countDown();
    }
}
