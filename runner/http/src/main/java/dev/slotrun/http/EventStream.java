package dev.slotrun.http;

import dev.slotrun.http.internal.flow.Reply;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A reply that is a series of events, each framed by the caller. Its timers end with it, or with the request. */
public final class EventStream {
    private final Reply reply;
    private final CountDownLatch ended = new CountDownLatch(1);
    private @Nullable IOException broken;

    EventStream(Reply reply) {
        this.reply = reply;
    }

    /** Sends whole events at once. With none, it only throws if a keep-alive has found the client gone. */
    public synchronized void send(byte[] events) throws IOException {
        if (broken != null) {
            throw broken;
        }
        if (events.length > 0 && ended.getCount() > 0) {
            reply.write(false, ByteBuffer.wrap(events));
        }
    }

    /** Keeps proxies from closing a silent connection. */
    public void keepAlive(Duration period, byte[] event) {
        Thread.startVirtualThread(() -> {
            try {
                while (isOpenAfter(period)) {
                    send(event);
                }
            } catch (IOException clientGone) {
                synchronized (this) {
                    broken = clientGone;
                }
            }
        });
    }

    /** Runs the action if the stream lasts that long. */
    public void after(Duration wait, Runnable action) {
        Thread.startVirtualThread(() -> {
            if (isOpenAfter(wait)) {
                action.run();
            }
        });
    }

    /** Ends the reply as a whole one. A route that fails before this leaves the client a broken one. */
    public synchronized void end(byte[] lastEvents) throws IOException {
        stopTimers();
        reply.write(true, ByteBuffer.wrap(lastEvents));
    }

    void stopTimers() {
        ended.countDown();
    }

    private boolean isOpenAfter(Duration wait) {
        try {
            return !ended.await(wait.toMillis(), TimeUnit.MILLISECONDS);
        } catch (InterruptedException _) {
            return false;
        }
    }
}
