package dev.slotrun;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Keeps both ends of each stream in fixed memory, and passes everything on to the caller's listener. */
final class LogCapture implements LogListener {
    static final int KEPT_AT_EACH_END = 4 << 20;

    private final LogListener listener;
    private final Ends stdout = new Ends();
    private final Ends stderr = new Ends();
    private @Nullable RuntimeException listenerFailure;

    LogCapture(LogListener listener) {
        this.listener = listener;
    }

    @Override
    public void onLog(Stream stream, byte[] chunk) {
        (stream == Stream.STDOUT ? stdout : stderr).add(chunk);
        try {
            if (listenerFailure == null) {
                listener.onLog(stream, chunk);
            }
        } catch (RuntimeException error) {
            // Thrown later: the command is still running, and its files are in use.
            listenerFailure = error;
        }
    }

    /** Adds a line of the runner's own to stderr. */
    void remark(String line) {
        onLog(Stream.STDERR, ((stderr.endsLine ? "" : "\n") + line + "\n").getBytes(UTF_8));
    }

    Outcome.Ending ending(Exit exit, String engine) {
        if (listenerFailure != null) {
            throw listenerFailure;
        }
        return new Outcome.Ending(exit, engine, stdout.toLog(), stderr.toLog());
    }

    private static final class Ends {
        private final ByteArrayOutputStream head = new ByteArrayOutputStream(0);
        private byte @Nullable [] ring;
        private long total;
        private boolean endsLine = true;

        void add(byte[] chunk) {
            int at = Math.min(chunk.length, KEPT_AT_EACH_END - head.size());
            head.write(chunk, 0, at);
            total += at;
            while (at < chunk.length) {
                ring = ring == null ? new byte[KEPT_AT_EACH_END] : ring;
                int position = (int) (total % KEPT_AT_EACH_END);
                int length = Math.min(chunk.length - at, KEPT_AT_EACH_END - position);
                System.arraycopy(chunk, at, ring, position, length);
                at += length;
                total += length;
            }
            endsLine = chunk.length == 0 ? endsLine : chunk[chunk.length - 1] == '\n';
        }

        Outcome.Log toLog() {
            long omitted = total - 2L * KEPT_AT_EACH_END;
            if (omitted > 0) {
                int oldest = (int) (total % KEPT_AT_EACH_END);
                head.writeBytes("\n[%d bytes left out]\n".formatted(omitted).getBytes(UTF_8));
                head.write(Objects.requireNonNull(ring), oldest, KEPT_AT_EACH_END - oldest);
                head.write(ring, 0, oldest);
            } else if (ring != null) {
                head.write(ring, 0, (int) (total - KEPT_AT_EACH_END));
            }
            return new Outcome.Log(head.toString(UTF_8), total, omitted > 0);
        }
    }
}
