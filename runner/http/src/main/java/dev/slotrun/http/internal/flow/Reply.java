package dev.slotrun.http.internal.flow;

import dev.slotrun.base.Budget;
import dev.slotrun.base.Tab;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import org.eclipse.jetty.io.EofException;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.Callback;

/**
 * Writes a reply's content. A client may read as slowly as it likes, unless its request holds much memory while others
 * wait for some: then it has the time that a body has, and is cut off after that.
 */
public final class Reply {
    private static final int BYTES_A_SECOND = 1 << 20;
    private static final int PIECE_BYTES = 256 << 10;
    private static final int BUFFER_BYTES = 32 << 10;
    private static final Duration LOOK_AGAIN = Duration.ofMillis(250);

    private static final Duration LONGEST_STALL = Duration.ofSeconds(30);

    private final Response response;
    private final Tab tab;
    private final Runnable beforeEnd;
    private final Allowance allowance = new Allowance(Allowance.AT_FIRST, Allowance.AT_FIRST);
    private boolean isImpatient;

    public Reply(Response response, Tab tab, Runnable beforeEnd) {
        this.response = response;
        this.tab = tab;
        this.beforeEnd = beforeEnd;
    }

    /** From now on a client that takes nothing for 30 seconds is cut off. */
    public void loseStalledClient() {
        isImpatient = true;
    }

    /** Returns once the client's connection has taken it, which is what slows a fast sender down. */
    public void write(boolean last, ByteBuffer content) throws IOException {
        if (last) {
            beforeEnd.run();
        }
        do {
            int length = Math.min(content.remaining(), PIECE_BYTES);
            ByteBuffer piece = content.slice(content.position(), length);
            content.position(content.position() + length);
            Callback.Completable written = new Callback.Completable();
            long began = System.nanoTime();
            response.write(last && !content.hasRemaining(), piece, written);
            while (!allowance.await(written, LOOK_AGAIN)) {
                if (tab.isLarge() && Budget.HEAP.isWanted()) {
                    throw new EofException("the client does not read its reply, and others wait for the memory");
                }
                if (isImpatient && System.nanoTime() - began > LONGEST_STALL.toNanos()) {
                    throw new EofException("the client does not read its reply, and work waits for that");
                }
            }
            allowance.earn(length, BYTES_A_SECOND);
        } while (content.hasRemaining());
    }

    /** Sends each write at once. Close it to end the reply, but not after a failure: that would make it look whole. */
    public OutputStream stream() {
        return new Stream(0);
    }

    /** As {@link #stream}, but gathers small writes and ignores flushes, so that a small reply is one packet. */
    public OutputStream buffered() {
        return new Stream(BUFFER_BYTES);
    }

    private final class Stream extends OutputStream {
        private final int capacity;
        private byte[] gathered = new byte[0];
        private int count;
        private boolean closed;

        Stream(int capacity) {
            this.capacity = capacity;
        }

        @Override
        public void write(int one) throws IOException {
            write(new byte[] {(byte) one}, 0, 1);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            if (count > 0 && length > capacity - count) {
                Reply.this.write(false, ByteBuffer.wrap(gathered, 0, count));
                count = 0;
            }
            if (length >= capacity) {
                Reply.this.write(false, ByteBuffer.wrap(bytes, offset, length));
                return;
            }
            if (count + length > gathered.length) {
                gathered = Arrays.copyOf(gathered, Math.min(capacity, 2 * (count + length)));
            }
            System.arraycopy(bytes, offset, gathered, count, length);
            count += length;
        }

        @Override
        public void flush() throws IOException {
            if (capacity == 0) {
                Reply.this.write(false, ByteBuffer.allocate(0));
            }
        }

        @Override
        public void close() throws IOException {
            if (!closed) {
                closed = true;
                Reply.this.write(true, ByteBuffer.wrap(gathered, 0, count));
            }
        }
    }
}
