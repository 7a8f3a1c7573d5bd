package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.LogListener;
import java.io.ByteArrayOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The one way from an attempt to its log file and its sink: everything is masked first, and a flood is cut. */
final class AttemptLog implements AutoCloseable {
    private static final int HEAD_BYTES = 16 << 20;
    private static final int TAIL_BYTES = 256 << 10;

    private final OutputStream file;
    private final Secrets secrets;
    private final AttemptSink sink;
    private final ByteArrayOutputStream overflow = new ByteArrayOutputStream();
    private long total;
    private @Nullable IOException writeError;

    AttemptLog(Path path, Secrets secrets, AttemptSink sink) throws IOException {
        Files.createDirectories(path.getParent());
        // Not a channel, which an interrupt would close.
        this.file = new FileOutputStream(path.toFile());
        this.secrets = secrets;
        this.sink = sink;
    }

    void line(String text) {
        write((secrets.mask(text) + "\n").getBytes(UTF_8));
    }

    void prompt(String system, List<String> messages) {
        sink.prompt(secrets.mask(system), messages.stream().map(secrets::mask).toList());
    }

    /** For one command. Each stream has its own masker, as the other's chunks may fall in the middle of a secret. */
    final class Streams implements LogListener, AutoCloseable {
        private final Secrets.Masker stdout = secrets.masker();
        private final Secrets.Masker stderr = secrets.masker();

        @Override
        public void onLog(LogListener.Stream stream, byte[] chunk) {
            write((stream == LogListener.Stream.STDOUT ? stdout : stderr).next(chunk));
        }

        @Override
        public void close() {
            write(stdout.finish());
            write(stderr.finish());
        }
    }

    Streams streams() {
        return new Streams();
    }

    private void write(byte[] masked) {
        int fits = Math.clamp(HEAD_BYTES - total, 0, masked.length);
        total += masked.length;
        emit(fits == masked.length ? masked : Arrays.copyOf(masked, fits));
        overflow.write(masked, fits, masked.length - fits);
        if (overflow.size() > 2 * TAIL_BYTES) {
            byte[] all = overflow.toByteArray();
            overflow.reset();
            overflow.write(all, all.length - TAIL_BYTES, TAIL_BYTES);
        }
    }

    private void emit(byte[] bytes) {
        if (bytes.length == 0) {
            return;
        }
        try {
            file.write(bytes);
        } catch (IOException error) {
            // Thrown on closing: here it would break into the thread that drains the command.
            writeError = error;
        }
        sink.log(bytes);
    }

    @Override
    public void close() throws IOException {
        long leftOut = total - HEAD_BYTES - overflow.size();
        if (leftOut > 0) {
            emit("\n[%d bytes of the log are left out here]\n"
                    .formatted(leftOut)
                    .getBytes(UTF_8));
        }
        emit(overflow.toByteArray());
        file.close();
        if (writeError != null) {
            throw writeError;
        }
    }
}
