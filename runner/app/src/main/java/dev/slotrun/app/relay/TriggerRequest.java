package dev.slotrun.app.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Json;
import dev.slotrun.base.Tab;
import dev.slotrun.http.HttpError;
import dev.slotrun.relay.internal.text.JsonView;
import dev.slotrun.relay.internal.text.ValueText;
import dev.slotrun.relay.spi.Trigger;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The body of {@code POST /api/relays/{id}/runs}.
 *
 * @param version null for the active release
 */
record TriggerRequest(Trigger trigger, @Nullable String version) {
    /** The body without its whitespace, and two copies of the input on their way; one of those is kept. */
    static final int COPIES = 3;

    private static final int LONGEST_KEY = 128;
    private static final int LONGEST_TEXT = 64 << 10;
    private static final Set<String> FIELDS = Set.of("function", "input", "idempotency_key", "version");

    /** The tab holds {@link #COPIES} of the body already. */
    static TriggerRequest parse(String relayId, String user, byte[] body) {
        TriggerRequest request = parse(relayId, user, fields(body));
        Tab.subtract((COPIES - 1L) * body.length);
        return request;
    }

    private static TriggerRequest parse(String relayId, String user, Map<String, Json> fields) {
        String function = text(fields, "function");
        if (function.isBlank()) {
            throw new HttpError(400, "function is required; name one of the Relay's function triggers");
        }
        Json input = fields.get("input");
        if (input == null || new JsonView(input).kind(0) != '{') {
            throw new HttpError(400, "input must be a JSON object; send {} for none");
        }
        String key = text(fields, "idempotency_key");
        if (key.isEmpty()
                || key.getBytes(UTF_8).length > LONGEST_KEY
                || !UTF_8.newEncoder().canEncode(key)) {
            throw new HttpError(400, "idempotency_key must be a text of 1 to %d bytes".formatted(LONGEST_KEY));
        }
        String digest = ValueText.digest(ValueText.quoted(function), input)
                .orElseThrow(() -> new HttpError(
                        413,
                        "with its numbers written out, the input is over the limit of %d characters; send huge numbers as strings"
                                .formatted(ValueText.LONGEST_DIGESTED)));
        String version = text(fields, "version");
        return new TriggerRequest(
                new Trigger(relayId, user, key, function, input, digest), version.isEmpty() ? null : version);
    }

    /** Each field's JSON as it was written, so that the input keeps every digit. */
    private static Map<String, Json> fields(byte[] body) {
        JsonView view;
        try {
            view = new JsonView(Json.parse(body));
        } catch (IllegalArgumentException error) {
            throw new HttpError(400, "the body is not JSON: " + error.getMessage());
        }
        if (view.kind(0) != '{') {
            throw new HttpError(400, "the body must be an object with function, input and idempotency_key");
        }
        Map<String, Json> fields = new HashMap<>();
        for (int key = view.first(0); key != JsonView.NONE; key = view.next(view.valueOf(key))) {
            String name = view.text(key);
            if (FIELDS.contains(name)) {
                fields.put(name, view.json(view.valueOf(key)));
            }
        }
        return fields;
    }

    /** Empty if the field is absent or null. */
    private static String text(Map<String, Json> fields, String name) {
        Json json = fields.get(name);
        if (json == null) {
            return "";
        }
        JsonView view = new JsonView(json);
        if (view.kind(0) == 'n') {
            return "";
        }
        if (view.kind(0) != '"' || json.size() > LONGEST_TEXT) {
            throw new HttpError(400, name + " must be a string, and a short one");
        }
        return view.text(0);
    }
}
