package dev.slotrun.http;

import dev.slotrun.base.Tab;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;
import java.util.Locale;
import java.util.Objects;
import org.eclipse.jetty.http.HttpField;
import org.eclipse.jetty.http.MultiPart;
import org.eclipse.jetty.io.Content;
import org.jspecify.annotations.Nullable;

/** Reads a multipart body as it arrives, so its size costs no memory. */
public final class Multipart {
    private static final int BUFFER_BYTES = 64 << 10;

    /** Says where each part goes. */
    @FunctionalInterface
    public interface Parts {
        /** The channel is closed only if the part comes whole. {@code filename} is empty if the part has none. */
        WritableByteChannel open(String name, String filename) throws IOException;
    }

    private Multipart() {}

    public static boolean isBodyOf(Exchange exchange) {
        return exchange.header("Content-Type", "").toLowerCase(Locale.ROOT).startsWith("multipart/");
    }

    /** A body that is malformed or cut short is a 400. What {@code parts} throws is passed on. */
    public static void read(Exchange exchange, Parts parts) throws IOException {
        String boundary = MultiPart.extractBoundary(exchange.header("Content-Type", ""));
        if (boundary == null) {
            throw new HttpError(400, "the multipart Content-Type has no boundary");
        }
        var listener = new Listener(parts);
        var parser = new MultiPart.Parser(boundary, listener);
        parser.setMaxParts(-1);
        parser.setPartHeadersMaxLength(1 << 15);
        InputStream body = exchange.bodyStream();
        Tab.add(2L * BUFFER_BYTES);
        byte[] buffer = new byte[BUFFER_BYTES];
        for (int count = buffer.length; count == buffer.length && listener.failure == null && !listener.complete; ) {
            count = body.readNBytes(buffer, 0, buffer.length);
            parser.parse(Content.Chunk.from(ByteBuffer.wrap(buffer, 0, count), count < buffer.length));
        }
        if (listener.failure instanceof IOException failed) {
            throw failed;
        }
        if (listener.failure instanceof RuntimeException refused) {
            throw refused;
        }
        if (!listener.complete) {
            throw new HttpError(400, "the multipart body is cut short; send all of it");
        }
        // What follows the last boundary would look like the next request.
        int _ = body.readNBytes(buffer, 0, buffer.length);
    }

    private interface Step {
        void run() throws IOException;
    }

    private static final class Listener implements MultiPart.Parser.Listener {
        private final Parts parts;
        private String disposition = "";
        private @Nullable WritableByteChannel current;
        private @Nullable Exception failure;
        private boolean complete;

        Listener(Parts parts) {
            this.parts = parts;
        }

        @Override
        public void onPartHeader(String name, String value) {
            if (name.equalsIgnoreCase("Content-Disposition")) {
                disposition = value;
            }
        }

        @Override
        public void onPartHeaders() {
            attempt(() -> current = parts.open(parameter("name"), parameter("filename")));
        }

        @Override
        public void onPartContent(Content.Chunk chunk) {
            attempt(() -> Objects.requireNonNull(current).write(chunk.getByteBuffer()));
        }

        @Override
        public void onPartEnd() {
            attempt(() -> Objects.requireNonNull(current).close());
            disposition = "";
        }

        @Override
        public void onComplete() {
            complete = true;
        }

        @Override
        public void onFailure(Throwable cause) {
            failure = Objects.requireNonNullElse(
                    failure, new HttpError(400, "the multipart body is malformed: " + cause.getMessage()));
        }

        /** The parser would only log what a listener throws. */
        private void attempt(Step step) {
            try {
                if (failure == null) {
                    step.run();
                }
            } catch (IOException | RuntimeException error) {
                failure = error;
            }
        }

        /** Empty if there is none. */
        private String parameter(String name) {
            try {
                for (var tokens = HttpField.PARAMETER_TOKENIZER.tokenize(disposition); tokens.hasNext(); ) {
                    String[] pair = tokens.next().split("=", 2);
                    if (pair.length == 2 && pair[0].equals(name)) {
                        return unescape(pair[1]);
                    }
                }
                return "";
            } catch (IllegalArgumentException malformed) {
                throw new HttpError(400, "a part's Content-Disposition is malformed: " + malformed.getMessage());
            }
        }

        /** Undoes the escapes of HTML forms. Only some clients double a backslash, and Jetty would drop the others'. */
        private static String unescape(String value) {
            boolean quoted = value.startsWith("\"") && value.endsWith("\"");
            return (quoted ? value.substring(1, value.length() - 1) : value)
                    .replace("\\\"", "\"")
                    .replace("\\\\", "\\")
                    .replace("%22", "\"")
                    .replace("%0A", "\n")
                    .replace("%0D", "\r");
        }
    }
}
