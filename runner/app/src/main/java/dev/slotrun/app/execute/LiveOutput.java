package dev.slotrun.app.execute;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Cancellation;
import dev.slotrun.LogListener;
import dev.slotrun.base.JsonText;
import dev.slotrun.http.EventStream;
import dev.slotrun.http.Exchange;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CodingErrorAction;
import java.time.Duration;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One caller who waits for a command. If it accepts an event stream, it gets each piece of output and then the reply. The
 * stream begins only with the command, so that a refusal keeps its status.
 */
public final class LiveOutput implements LogListener {
    private static final String EVENTS = "text/event-stream";
    private static final Duration KEEP_ALIVE = Duration.ofSeconds(10);

    private final Exchange exchange;
    private final boolean isWanted;
    private final Cancellation gone = new Cancellation();
    /** The start of a character whose end has yet to come. */
    private final Map<Stream, ByteBuffer> held = new EnumMap<>(Stream.class);

    private @Nullable EventStream events;
    private @Nullable IOException broken;

    public LiveOutput(Exchange exchange) {
        this.exchange = exchange;
        isWanted = exchange.header("Accept", "").toLowerCase(Locale.ROOT).contains(EVENTS);
    }

    /** Call it once the request's body has been read. */
    public void watch() {
        exchange.onDisconnect(gone::cancel);
    }

    public boolean hasBegun() {
        return events != null;
    }

    /** Cancelled when the caller leaves. */
    public Cancellation gone() {
        return gone;
    }

    @Override
    public void onStart() {
        if (isWanted && events == null) {
            exchange.setHeader("Cache-Control", "no-cache");
            EventStream stream = exchange.events(EVENTS);
            events = stream;
            stream.loseStalledClient();
            watch();
            attempt(() -> stream.send(":\n\n".getBytes(UTF_8)));
            stream.keepAlive(KEEP_ALIVE, ":\n\n".getBytes(UTF_8));
        }
    }

    @Override
    public void onLog(Stream stream, byte[] chunk) {
        if (isWanted) {
            onStart();
            sendText(stream, chunk, false);
        }
    }

    /** In a stream that has begun, the status goes in the body. */
    public void reply(int status, Map<String, Object> body) throws IOException {
        EventStream stream = events;
        if (stream == null) {
            if (status == 429) {
                exchange.setHeader("Retry-After", "1");
            }
            exchange.sendJson(status, body);
            return;
        }
        for (Stream each : Stream.values()) {
            sendText(each, new byte[0], true);
        }
        if (broken != null) {
            throw broken;
        }
        body.put("status", status);
        stream.send("reply", body);
        stream.end(new byte[0]);
    }

    private void sendText(Stream stream, byte[] chunk, boolean isLast) {
        ByteBuffer before = held.getOrDefault(stream, ByteBuffer.allocate(0));
        ByteBuffer bytes = ByteBuffer.allocate(before.remaining() + chunk.length)
                .put(before)
                .put(chunk)
                .flip();
        CharBuffer text = CharBuffer.allocate(bytes.remaining());
        UTF_8.newDecoder().onMalformedInput(CodingErrorAction.REPLACE).decode(bytes, text, isLast);
        held.put(stream, ByteBuffer.allocate(bytes.remaining()).put(bytes).flip());
        EventStream out = events;
        if (out != null && text.flip().hasRemaining()) {
            attempt(() -> out.send(
                    "output", JsonText.object("stream", stream.name().toLowerCase(Locale.ROOT), "text", text)));
        }
    }

    private interface Write {
        void run() throws IOException;
    }

    private void attempt(Write write) {
        try {
            if (broken == null) {
                write.run();
            }
        } catch (IOException clientGone) {
            broken = clientGone;
            gone.cancel();
        }
    }
}
