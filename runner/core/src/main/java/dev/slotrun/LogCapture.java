package dev.slotrun;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.jspecify.annotations.Nullable;

/** Keeps both ends of each stream in fixed memory, and passes everything on to the caller's listener. */
final class LogCapture implements LogListener {
    static final int KEPT_AT_EACH_END = LogEnds.KEPT_AT_EACH_END;

    private final LogListener listener;
    private final LogEnds stdout = new LogEnds();
    private final LogEnds stderr = new LogEnds();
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
        onLog(Stream.STDERR, ((stderr.endsLine() ? "" : "\n") + line + "\n").getBytes(UTF_8));
    }

    Outcome.Ending ending(Exit exit, String engine) {
        if (listenerFailure != null) {
            throw listenerFailure;
        }
        return new Outcome.Ending(exit, engine, stdout.toLog(), stderr.toLog());
    }
}
