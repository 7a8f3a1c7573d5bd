package dev.slotrun.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.JsonText;
import dev.slotrun.http.internal.flow.Reply;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A reply that is a series of events, each framed by the caller. Its timers end with it, or with the request. */
public final class EventStream {
    private static final int BUFFER_BYTES = 32 << 10;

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

    /** For a sender that holds a command's turn: a write fails once the client has taken nothing for 30 seconds. */
    public synchronized void loseStalledClient() {
        reply.loseStalledClient();
    }

    /** One server-sent event, whose data is written as JSON in fixed memory. */
    public synchronized void send(String event, Map<String, Object> data) throws IOException {
        send(new byte[0]);
        OutputStream out = new BufferedOutputStream(reply.stream(), BUFFER_BYTES);
        out.write(("event: " + event + "\ndata: ").getBytes(UTF_8));
        JsonText.write(data, out);
        out.write("\n\n".getBytes(UTF_8));
        out.flush();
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
