package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.LogListener;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.JsonText;
import dev.slotrun.models.Tokens;
import dev.slotrun.relay.spi.AttemptSink;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;

/** The one way from an attempt to its log file and its sink: everything is masked first, and a flood is cut. */
final class AttemptLog implements AutoCloseable {
    private static final int HEAD_BYTES = 16 << 20;
    private static final int TAIL_BYTES = 256 << 10;
    private static final int LONGEST_PROMPT = 200_000;

    private final OutputStream file;
    private final Secrets secrets;
    private final AttemptSink sink;
    private final Consumer<Tokens> usage;
    private final ByteArrayOutputStream overflow = new ByteArrayOutputStream();
    private long total;
    private boolean unwritable;

    AttemptLog(Path path, Secrets secrets, AttemptSink sink, Consumer<Tokens> usage) throws IOException {
        try (Descriptor folder = Descriptor.openFolder(Objects.requireNonNull(path.getParent()))) {
            this.file = RunFiles.replace(folder, path.getFileName().toString());
        }
        this.secrets = secrets;
        this.sink = sink;
        this.usage = usage;
    }

    Secrets secrets() {
        return secrets;
    }

    void line(String text) {
        write((secrets.mask(text) + "\n").getBytes(UTF_8));
    }

    void spent(Tokens tokens) {
        usage.accept(tokens);
        sink.spent(tokens);
        line("[tokens] %d in (%d cached), %d out".formatted(tokens.input(), tokens.cachedInput(), tokens.output()));
    }

    void prompt(String system, List<String> messages) {
        sink.prompt(JsonText.write(JsonText.object(
                "system",
                shown(system),
                "messages",
                messages.stream().map(this::shown).toList())));
    }

    /** Masked before it is cut, or the cut could leave half a secret. */
    private String shown(String prompt) {
        String masked = secrets.mask(prompt);
        if (masked.length() <= LONGEST_PROMPT) {
            return masked;
        }
        int end = LONGEST_PROMPT - (Character.isHighSurrogate(masked.charAt(LONGEST_PROMPT - 1)) ? 1 : 0);
        return masked.substring(0, end) + " [...]";
    }

    /** For one command. Stderr has only the runner's remarks, which may fall in the middle of a secret. */
    final class Streams implements LogListener, AutoCloseable {
        private final StreamMasker stdout = secrets.masker();
        private final StreamMasker stderr = secrets.masker();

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
            if (!unwritable) {
                file.write(bytes);
            }
        } catch (IOException full) {
            // The log ends here. A node that did its work must not fail, and run again, for the sake of its log.
            unwritable = true;
        }
        sink.logged();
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
    }
}
