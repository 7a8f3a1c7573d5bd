package dev.slotrun.e2b.internal.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.JsonText;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.http.HttpError;
import java.io.ByteArrayOutputStream;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Runs the service's own commands in a sandbox, as a {@link Setup} says and without the sandbox's variables. */
public record Shell(Sandbox sandbox, Setup setup) {
    private static final int MAX_LINE_BYTES = 64 << 10;

    /** Takes each line of output, with {@code stdout} or {@code stderr}. */
    public interface Listener {
        void hear(String stream, String line);
    }

    /** A command that has started. Closing it leaves the command running. */
    public record Running(Link link) implements AutoCloseable {
        /** Returns how it failed, such as {@code exit status 7}, if it did. */
        public Optional<String> await(Listener listener) {
            List<Lines> streams = List.of(new Lines("stdout", listener), new Lines("stderr", listener));
            while (true) {
                JsonNode event = link.receiveJson().path("event");
                streams.forEach(lines -> lines.add(event.path("data")));
                if (event.has("end")) {
                    streams.forEach(Lines::flush);
                    return Optional.ofNullable(event.path("end").path("error").textValue());
                }
            }
        }

        @Override
        public void close() {
            link.close();
        }
    }

    private static final class Lines {
        private final ByteArrayOutputStream line = new ByteArrayOutputStream();
        private final String stream;
        private final Listener listener;

        Lines(String stream, Listener listener) {
            this.stream = stream;
            this.listener = listener;
        }

        void add(JsonNode data) {
            for (byte next : Base64.getDecoder().decode(data.path(stream).asText())) {
                boolean ends = next == '\n' || next == '\r';
                if (!ends) {
                    line.write(next);
                }
                if (ends || line.size() >= MAX_LINE_BYTES) {
                    flush();
                }
            }
        }

        void flush() {
            if (line.size() > 0) {
                listener.hear(stream, line.toString(UTF_8));
                line.reset();
            }
        }
    }

    /** A command line in a login shell. That sets PATH anew, so the setup's own is put back afterwards. */
    public Running login(String command, long timeoutMillis) {
        String path = setup.env().get("PATH");
        String restore = path == null ? "" : "PATH='" + path.replace("'", "'\\''") + "'; ";
        return start(List.of("/bin/bash", "-l", "-c", restore + command), timeoutMillis);
    }

    /** A timeout of 0 is none. */
    public Running start(List<String> argv, long timeoutMillis) {
        Map<String, Object> process =
                JsonText.object("cmd", argv.getFirst(), "args", argv.subList(1, argv.size()), "envs", setup.env());
        Link link = sandbox.openAs(setup, Map.of(), "Start", Map.of("process", process, "stdin", false), timeoutMillis);
        try {
            link.receive();
            return new Running(link);
        } catch (HttpError error) {
            link.close();
            throw error;
        }
    }
}
