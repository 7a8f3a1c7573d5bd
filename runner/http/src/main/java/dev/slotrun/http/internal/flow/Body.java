package dev.slotrun.http.internal.flow;

import dev.slotrun.base.Tab;
import dev.slotrun.http.HttpError;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.util.thread.Invocable;
import org.jspecify.annotations.Nullable;

/** A request's body, which has to keep coming. For one thread at a time. */
public final class Body extends InputStream {
    private static final int HELD_BYTES_A_SECOND = 1 << 20;
    private static final int STREAMED_BYTES_A_SECOND = 16 << 10;
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(60);

    private final Request request;
    private Allowance allowance = new Allowance(Allowance.AT_FIRST, LONGEST_PAUSE);
    private int bytesASecond = STREAMED_BYTES_A_SECOND;
    private Content.@Nullable Chunk chunk;
    private @Nullable CompletableFuture<Void> demand;
    private boolean ended;

    private Duration discardTime = Duration.ofSeconds(5);
    private Duration discardPause = Duration.ofMillis(500);

    public Body(Request request) {
        this.request = request;
    }

    /**
     * All of it, added to the thread's {@link Tab} first. Since it holds memory, it has to come faster than a stream.
     *
     * @param decoded this body, or a stream that unpacks it
     * @param copies how many the caller will make. They are added in the same piece, because bodies that each waited for
     *     more would keep it from each other
     */
    public byte[] readWhole(InputStream decoded, int limit, int copies) throws IOException {
        bytesASecond = HELD_BYTES_A_SECOND;
        long announced = equals(decoded) ? request.getLength() : -1;
        if (announced > limit) {
            throw tooLarge(limit);
        }
        Tab.add((1 + copies) * Math.max(0, announced));
        byte[] content = new byte[(int) Math.max(0, announced)];
        int length = decoded.readNBytes(content, 0, content.length);
        for (int next; length == content.length && (next = decoded.read()) >= 0; ) {
            if (length == limit) {
                throw tooLarge(limit);
            }
            int room = (int) Math.min(limit, Math.max(1024, 2L * length));
            Tab.addNow(room - length);
            content = Arrays.copyOf(content, room);
            content[length++] = (byte) next;
            length += decoded.readNBytes(content, length, room - length);
        }
        Tab.add(copies * Math.max(0, length - Math.max(0, announced)));
        return length == content.length ? content : Arrays.copyOf(content, length);
    }

    /** For a body that is one side of a conversation, before each of its messages. */
    public void allowPauses(Duration longest) {
        allowance = new Allowance(longest, longest);
    }

    /** For the rest of a message that holds memory while it arrives. */
    public void requireHaste() {
        allowance = new Allowance(Allowance.AT_FIRST, LONGEST_PAUSE);
        bytesASecond = HELD_BYTES_A_SECOND;
    }

    public void discardFor(Duration atMost, Duration longestPause) {
        discardTime = atMost;
        discardPause = longestPause;
    }

    /** Most clients send all of a body before they read, and would see a broken pipe in place of a refusal. */
    public void discard() {
        boolean waitsToBeAsked = request.getHeaders().contains("Expect") && Request.getContentBytesRead(request) == 0;
        if (waitsToBeAsked || discardTime.isZero()) {
            return;
        }
        if (!allowance.isSpent()) {
            allowance = new Allowance(discardPause, discardPause);
        }
        long deadline = System.nanoTime() + discardTime.toNanos();
        try {
            byte[] buffer = new byte[ended ? 1 : 16 << 10];
            while (read(buffer) >= 0 && deadline - System.nanoTime() > 0) {
                // Only to let the client finish.
            }
        } catch (IOException | HttpError _) {
            // It is not sending, so it can read.
        }
    }

    /** Call it before the request is completed, which Jetty refuses while a read is waiting. */
    public void release() {
        if (chunk != null) {
            chunk.release();
            chunk = null;
        }
        if (demand != null && !demand.isDone()) {
            request.fail(new TimeoutException("the body did not arrive"));
        }
    }

    @Override
    public int read() throws IOException {
        byte[] one = new byte[1];
        return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] buffer, int offset, int length) throws IOException {
        while (length > 0 && !ended) {
            Content.Chunk current = chunk == null ? next() : chunk;
            int count = current.get(buffer, offset, length);
            chunk = current.hasRemaining() ? current : null;
            if (chunk == null) {
                ended = current.isLast();
                current.release();
            }
            if (count > 0) {
                allowance.earn(count, bytesASecond);
                return count;
            }
        }
        return length == 0 ? 0 : -1;
    }

    private Content.Chunk next() throws IOException {
        while (true) {
            if (demand != null && !allowance.await(demand, Duration.ZERO)) {
                // Not 408, which tells a client that its command ran.
                throw new HttpError(
                        400,
                        "the body did not arrive within the limit of %d seconds, and one more for each %d KiB; send it faster"
                                .formatted(Allowance.AT_FIRST.toSeconds(), bytesASecond >> 10));
            }
            demand = null;
            Content.Chunk read = request.read();
            if (read == null) {
                CompletableFuture<Void> arrival = new CompletableFuture<>();
                demand = arrival;
                request.demand(Invocable.from(Invocable.InvocationType.NON_BLOCKING, () -> arrival.complete(null)));
            } else if (!Content.Chunk.isFailure(read)) {
                return read;
            } else if (read.isLast()) {
                throw read.getFailure() instanceof IOException cause ? cause : new IOException(read.getFailure());
            }
            // Any other failure is the connection's idle timeout, for which the allowance stands in.
        }
    }

    private static HttpError tooLarge(int limit) {
        return new HttpError(413, "the body is over the limit of %d bytes; pass large data in files".formatted(limit));
    }
}
