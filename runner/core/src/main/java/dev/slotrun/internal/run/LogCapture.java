package dev.slotrun.internal.run;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.LogListener;
import dev.slotrun.Outcome;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Keeps both ends of each stream in fixed memory, and passes everything on to the caller's listener. */
public final class LogCapture implements LogListener {
    private final LogListener listener;
    private final LogEnds stdout = new LogEnds();
    private final LogEnds stderr = new LogEnds();
    private @Nullable RuntimeException listenerFailure;

    public LogCapture(LogListener listener) {
        this.listener = listener;
    }

    @Override
    public void onLog(Stream stream, byte[] chunk) {
        (stream == Stream.STDOUT ? stdout : stderr).add(chunk);
        tell(() -> listener.onLog(stream, chunk));
    }

    @Override
    public void onStart() {
        tell(listener::onStart);
    }

    private void tell(Runnable call) {
        try {
            if (listenerFailure == null) {
                call.run();
            }
        } catch (RuntimeException error) {
            // Thrown later: the command is still running, and its files are in use.
            listenerFailure = error;
        }
    }

    LogListener andTo(@Nullable LogFile file) {
        return file == null
                ? this
                : new LogListener() {
                    @Override
                    public void onLog(Stream stream, byte[] chunk) {
                        file.add(chunk);
                        LogCapture.this.onLog(stream, chunk);
                    }

                    @Override
                    public void onStart() {
                        LogCapture.this.onStart();
                    }
                };
    }

    /** Adds a line of the runner's own to stderr. */
    void remark(String line) {
        onLog(Stream.STDERR, ((stderr.endsLine() ? "" : "\n") + line + "\n").getBytes(UTF_8));
    }

    /** That of each stream: a command may have sent its errors to stdout. */
    List<String> lastLines() {
        return List.of(stderr.lastLine(), stdout.lastLine());
    }

    /** Call each once, after the command's end. Throws what the listener threw. */
    Outcome.Log finish(Stream stream) {
        if (listenerFailure != null) {
            throw listenerFailure;
        }
        return (stream == Stream.STDOUT ? stdout : stderr).toLog();
    }
}
