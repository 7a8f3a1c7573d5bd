package dev.slotrun.relay;

import dev.slotrun.Json;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** A JSON value of a run that stays where it is stored, and is read in fixed memory. */
public final class Value {
    private static final int CHUNK_BYTES = 16 << 10;

    private final long size;
    private final Source source;

    /** Opens the stored text, which was one JSON value in UTF-8 when it was written. */
    @FunctionalInterface
    public interface Source {
        InputStream open() throws IOException;
    }

    public Value(long size, Source source) {
        this.size = size;
        this.source = source;
    }

    public static Value of(Json json) {
        return new Value(json.size(), () -> new ByteArrayInputStream(json.toBytes()));
    }

    /** As stored, so with any whitespace between its tokens. */
    public long size() {
        return size;
    }

    /** The stored bytes as they are. Those of a step's file need not be JSON. */
    public InputStream open() throws IOException {
        return source.open();
    }

    /** All of it in memory. The caller has bounded its size. */
    public Json load() throws IOException {
        try (InputStream in = source.open()) {
            byte[] text = new byte[Math.toIntExact(size)];
            in.readNBytes(text, 0, text.length);
            return Json.parse(text);
        } catch (IllegalArgumentException error) {
            throw new IOException("a stored value was damaged: " + error.getMessage(), error);
        }
    }

    /** Writes it as {@link Json#writeTo} would. A value that was cut short fails, but only at its end. */
    public void writeTo(OutputStream out) throws IOException {
        writeTo(out, Long.MAX_VALUE);
    }

    /** As above, and stops soon after {@code enough} bytes. Returns whether that was all. */
    public boolean writeTo(OutputStream out, long enough) throws IOException {
        if (size <= CHUNK_BYTES) {
            load().writeTo(out);
            return true;
        }
        var compactor = new Compactor();
        byte[] chunk = new byte[CHUNK_BYTES];
        try (InputStream in = source.open()) {
            for (int length = in.read(chunk); length >= 0; length = in.read(chunk)) {
                if (compactor.total >= enough) {
                    return false;
                }
                out.write(chunk, 0, compactor.compact(chunk, length));
            }
        }
        if (compactor.inString || compactor.depth != 0 || compactor.total == 0) {
            throw new IOException("a stored value was damaged: it is cut short");
        }
        return true;
    }

    /** Drops what lies between tokens. There, a byte beyond ASCII can only be part of a byte-order mark. */
    private static final class Compactor {
        private boolean inString;
        private boolean escaped;
        private long depth;
        private long total;

        int compact(byte[] chunk, int length) {
            int kept = 0;
            for (int at = 0; at < length; at++) {
                byte next = chunk[at];
                if (inString || next > ' ') {
                    chunk[kept++] = next;
                }
                if (escaped) {
                    escaped = false;
                } else if (next == '"') {
                    inString = !inString;
                } else if (inString) {
                    escaped = next == '\\';
                } else if (next == '{' || next == '[') {
                    depth++;
                } else if (next == '}' || next == ']') {
                    depth--;
                }
            }
            total += kept;
            return kept;
        }
    }
}
