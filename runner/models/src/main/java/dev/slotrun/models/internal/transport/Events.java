package dev.slotrun.models.internal.transport;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.Text;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import org.jspecify.annotations.Nullable;

/** Reads a body as server-sent events, or whole if it is none, in bounded memory. */
final class Events {
    /** Each token comes wrapped in some hundred bytes. */
    private static final int LONGEST_STREAM = 256 << 20;

    private final InputStream in;
    private final byte[] buffer = new byte[8192];
    private int position;
    private int filled;
    private int total;
    private int sinceEvent;
    private boolean afterReturn;
    private boolean ended;
    private @Nullable String firstLine;

    Events(InputStream in) throws IOException {
        this.in = in;
        // Some servers keep the connection alive with blank lines.
        do {
            sinceEvent = 0;
            firstLine = line();
        } while (firstLine != null && firstLine.isBlank());
        firstLine = firstLine == null ? null : Text.withoutBom(firstLine);
    }

    /** By the content, since servers and gateways mislabel it. */
    boolean isStream() {
        return firstLine != null && firstLine.matches("(?s)(data|event|id|retry)?:.*");
    }

    String rest() throws IOException {
        var text = new StringBuilder();
        for (String line = firstLine; line != null; line = line()) {
            text.append(line).append('\n');
        }
        return text.toString();
    }

    /** The next event's data, or null at the end. */
    @Nullable
    String next() throws IOException {
        var data = new StringBuilder();
        String line = firstLine == null ? line() : firstLine;
        firstLine = null;
        for (; line != null; line = line()) {
            if (line.startsWith("data:")) {
                data.append(line, "data:".length(), line.length()).append('\n');
            } else if (line.isEmpty() || data.isEmpty()) {
                sinceEvent = 0;
                String event = data.toString().strip();
                if (!event.isEmpty()) {
                    return event;
                }
                data.setLength(0);
            }
        }
        // An event that the end of the body cut in two is no event; one that only lacks its blank line is.
        String last = data.toString().strip();
        return Refusal.parse(last).isPresent() ? last : null;
    }

    private @Nullable String line() throws IOException {
        var line = new ByteArrayOutputStream();
        while (position < filled || fill()) {
            byte next = buffer[position++];
            if (++sinceEvent > Receiver.LONGEST_REPLY) {
                throw Receiver.tooLong(Receiver.LONGEST_REPLY);
            }
            boolean endsReturn = afterReturn && next == '\n';
            afterReturn = next == '\r';
            if (next != '\r' && next != '\n') {
                line.write(next);
            } else if (!endsReturn) {
                return line.toString(UTF_8);
            }
        }
        return line.size() == 0 ? null : line.toString(UTF_8);
    }

    private boolean fill() throws IOException {
        position = 0;
        filled = ended ? -1 : in.read(buffer);
        ended = filled < 0;
        total += Math.max(0, filled);
        if (total > LONGEST_STREAM) {
            throw Receiver.tooLong(LONGEST_STREAM);
        }
        return filled > 0;
    }
}
