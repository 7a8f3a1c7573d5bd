package dev.slotrun.artifacts.internal.live;

import dev.slotrun.artifacts.Loader;
import dev.slotrun.artifacts.Servers;
import dev.slotrun.base.JsonText;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The calls that one environment's service takes.
 *
 * @param path of its JSON-RPC route, or empty for a legacy server
 */
public record Service(Servers.Url url, String path, Loader.@Nullable Legacy legacy) {
    static final String RESET = "data/reset";
    static final String ADD = "data/add";
    public static final String GET = "data/get";
    public static final String EXPORT_STATE = "/export-state";

    String endpoint() {
        return url + path;
    }

    /** The same however the scheme, the host and a usual port are spelled. */
    String identity() {
        return url.address() + endpoint().replaceFirst("^[^/]*//[^/]*", "");
    }

    void reset(Duration timeout) throws CallFailed, InterruptedIOException {
        requireResult(RESET, object(RESET, call(RESET, Map.of(), timeout, Wire.SMALL_REPLY)));
    }

    void add(Map<String, Object> parameters, Duration timeout) throws CallFailed, InterruptedIOException {
        requireResult(ADD, object(ADD, call(ADD, parameters, timeout, Wire.SMALL_REPLY)));
    }

    /** A legacy server's route. An empty map sends no body. */
    void post(String route, Map<String, String> body, Duration timeout) throws CallFailed, InterruptedIOException {
        new Wire(route, url + route, timeout, Wire.SMALL_REPLY)
                .post(body.isEmpty() ? new byte[0] : JsonText.write(body));
    }

    /** The whole reply, for {@link #requireResult}. */
    public byte[] get(Duration timeout, int limit) throws CallFailed, InterruptedIOException {
        return call(GET, Map.of(), timeout, limit);
    }

    /** A child's lies beside its own JSON-RPC route. */
    public byte[] exportState(Duration timeout, int limit) throws CallFailed, InterruptedIOException {
        String folder = path.endsWith(Card.USUAL_PATH) ? PlainPaths.parent(path) : "";
        return new Wire(EXPORT_STATE, url + folder + EXPORT_STATE, timeout, limit).get();
    }

    /** Errors come with the status 200. */
    public static void requireResult(String method, Map<?, ?> reply) throws CallFailed {
        if (reply.get("error") instanceof Map<?, ?> error) {
            Map<?, ?> data = error.get("data") instanceof Map<?, ?> given ? given : Map.of();
            Object code = data.get("code") != null ? data.get("code") : error.get("code");
            String detail = data.get("detail") == null ? "" : ": " + data.get("detail");
            throw new CallFailed(
                    method, Objects.toString(code, "bad_reply"), Objects.toString(error.get("message"), "") + detail);
        } else if (reply.get("error") != null) {
            throw CallFailed.badReply(method, String.valueOf(reply.get("error")));
        } else if (!(reply.get("result") instanceof Map)) {
            throw CallFailed.badReply(method, "the answer has neither a result nor an error; check the URL");
        }
    }

    static Map<String, Object> object(String method, byte[] json) throws CallFailed {
        try {
            return JsonText.readObject(json);
        } catch (IOException _) {
            throw CallFailed.badReply(method, "the answer is not a JSON object; check the URL");
        }
    }

    private byte[] call(String method, Map<String, Object> parameters, Duration timeout, int limit)
            throws CallFailed, InterruptedIOException {
        return new Wire(method, endpoint(), timeout, limit)
                .post(JsonText.write(
                        JsonText.object("jsonrpc", "2.0", "id", 1, "method", method, "params", parameters)));
    }
}
