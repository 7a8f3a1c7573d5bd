package dev.slotrun.base;

import java.time.Instant;
import java.util.Arrays;
import java.util.Map;

/** The log for programs to read: one JSON object a line, on stderr. */
public final class JsonLog {
    private JsonLog() {}

    /** The start of a line, to which more can be put. */
    public static Map<String, Object> line(String event) {
        return JsonText.object("time", Instant.now(), "event", event);
    }

    /** One write, so that lines of several threads never mix. */
    public static void write(Map<String, Object> line) {
        byte[] json = JsonText.write(line);
        byte[] ended = Arrays.copyOf(json, json.length + 1);
        ended[json.length] = '\n';
        System.err.write(ended, 0, ended.length);
    }
}
