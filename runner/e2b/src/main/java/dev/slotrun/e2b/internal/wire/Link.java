package dev.slotrun.e2b.internal.wire;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.Tab;
import dev.slotrun.http.Upstream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;

/**
 * One request's connection to the launcher, or through it to a sandbox's agent. When that side goes away, methods
 * throw {@link Refusals#gone}.
 */
public final class Link implements Upstream {
    public static final int CHUNK = 1 << 18;
    private static final int MAX_FRAME_BYTES = 64 << 20;
    private static final int FREE_BYTES = 8 << 10;
    /** The frame itself, what it is turned into, and the reply that carries that. */
    private static final int COPIES_OF_A_FRAME = 3;

    private final SocketChannel channel;
    private final Consumer<Link> onClose;
    private final ByteBuffer header = ByteBuffer.allocate(5);
    private ByteBuffer payload = ByteBuffer.allocate(0);
    private final AtomicReference<Runnable> beforeClose = new AtomicReference<>(() -> {});
    private long charged = FREE_BYTES;

    public Link(SocketChannel channel, Consumer<Link> onClose) {
        this.channel = channel;
        this.onClose = onClose;
    }

    public Link send(Object message) {
        send('j', ByteBuffer.wrap(Wire.bytes(message)));
        return this;
    }

    public void sendData(ByteBuffer content) {
        if (content.hasRemaining()) {
            send('d', content);
        }
    }

    /** Sends all of it, and the mark for its end. */
    public void sendData(InputStream content) throws IOException {
        charge(CHUNK / 2);
        byte[] buffer = new byte[CHUNK / 4];
        for (int count; (count = content.readNBytes(buffer, 0, buffer.length)) > 0; ) {
            sendData(ByteBuffer.wrap(buffer, 0, count));
        }
        endData();
    }

    public void endData() {
        send('d', ByteBuffer.allocate(0));
    }

    private void send(char kind, ByteBuffer content) {
        ByteBuffer[] frame = {
            ByteBuffer.allocate(5).put((byte) kind).putInt(content.remaining()).flip(), content
        };
        try {
            while (frame[0].hasRemaining() || content.hasRemaining()) {
                channel.write(frame);
            }
        } catch (IOException closed) {
            // The other side may have said why before it closed.
            receive();
            throw Refusals.gone();
        }
    }

    /** The next frame's payload, good until the next call. A refusal is thrown. */
    public ByteBuffer receive() {
        try {
            fill(header.clear());
            int length = header.getInt(1);
            if (length < 0 || length > MAX_FRAME_BYTES) {
                throw Refusals.of("too_large", "the sandbox's reply is over " + (MAX_FRAME_BYTES >> 20) + " MiB");
            }
            charge((long) COPIES_OF_A_FRAME * length);
            payload = length > payload.capacity()
                    ? ByteBuffer.allocate(length)
                    : payload.clear().limit(length);
            fill(payload);
            payload.flip();
        } catch (IOException closed) {
            throw Refusals.gone();
        }
        byte kind = header.get(0);
        if (kind == 'x' || (kind == 'j' && parse().path("event").asText().equals("refused"))) {
            JsonNode refusal = parse();
            throw Refusals.of(
                    refusal.path(kind == 'x' ? "code" : "reason").asText(),
                    refusal.path("message").asText());
        }
        return payload;
    }

    public JsonNode receiveJson() {
        receive();
        return parse();
    }

    /** A sandbox decides how large its frames are. The request's tab has the most that any one has needed. */
    private void charge(long bytes) {
        if (bytes > charged) {
            Tab.add(bytes - charged);
            charged = bytes;
        }
    }

    private JsonNode parse() {
        charge((COPIES_OF_A_FRAME + 2L) * payload.limit()
                + Parts.HEAP_A_PART * Parts.ofJson(payload.array(), payload.limit()));
        try {
            return Wire.JSON.readTree(payload.array(), 0, payload.limit());
        } catch (IOException error) {
            throw Refusals.of("internal", "the sandbox's reply is not JSON");
        }
    }

    private void fill(ByteBuffer buffer) throws IOException {
        while (buffer.hasRemaining()) {
            if (channel.read(buffer) < 0) {
                throw new EOFException();
            }
        }
    }

    /** For the plain bytes that follow the reply to {@code dial}. */
    @Override
    public SocketChannel channel() {
        return channel;
    }

    @Override
    public void beforeClose(Runnable action) {
        beforeClose.set(action);
    }

    @Override
    public void close() {
        beforeClose.getAndSet(() -> {}).run();
        onClose.accept(this);
        try {
            channel.close();
        } catch (IOException error) {
            // The descriptor is released all the same.
        }
    }
}
