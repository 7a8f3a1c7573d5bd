package dev.slotrun.app.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import dev.slotrun.Json;
import dev.slotrun.app.http.HttpError;
import dev.slotrun.relay.internal.plan.ValueText;
import dev.slotrun.relay.release.ReleaseFiles;
import dev.slotrun.relay.service.Trigger;
import dev.slotrun.staging.StrictJson;
import java.io.IOException;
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
    private static final int LONGEST_KEY = 128;
    private static final Set<String> FIELDS = Set.of("function", "input", "idempotency_key", "version");

    static TriggerRequest parse(String relayId, String user, byte[] body) throws IOException {
        Map<String, String> fields = fields(body);
        String function = text(fields, "function");
        if (function.isBlank()) {
            throw new HttpError(400, "function is required; name one of the Relay's function triggers");
        }
        String inputText = fields.getOrDefault("input", "");
        if (!inputText.startsWith("{")) {
            throw new HttpError(400, "input must be a JSON object; send {} for none");
        }
        String key = text(fields, "idempotency_key");
        if (key.isEmpty()
                || key.getBytes(UTF_8).length > LONGEST_KEY
                || !UTF_8.newEncoder().canEncode(key)) {
            throw new HttpError(400, "idempotency_key must be a text of 1 to %d bytes".formatted(LONGEST_KEY));
        }
        Json input = Json.parse(inputText);
        String digest = ReleaseFiles.hash(ValueText.quoted(function) + ValueText.of(input));
        String version = text(fields, "version");
        return new TriggerRequest(
                new Trigger(relayId, user, key, function, input, digest), version.isEmpty() ? null : version);
    }

    /** Each field's JSON as it was written, so that the input keeps every digit. */
    private static Map<String, String> fields(byte[] body) throws IOException {
        String json;
        try {
            json = Json.parse(body).toString();
        } catch (IllegalArgumentException error) {
            throw new HttpError(400, "the body is not JSON: " + error.getMessage());
        }
        if (!json.startsWith("{")) {
            throw new HttpError(400, "the body must be an object with function, input and idempotency_key");
        }
        Map<String, String> fields = new HashMap<>();
        try (JsonParser parser = StrictJson.FACTORY.createParser(json.toCharArray())) {
            parser.nextToken();
            for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
                parser.nextToken();
                int start = (int) parser.currentTokenLocation().getCharOffset();
                parser.skipChildren().finishToken();
                if (FIELDS.contains(name)) {
                    fields.put(name, json.substring(start, (int)
                            parser.currentLocation().getCharOffset()));
                }
            }
        }
        return fields;
    }

    /** Empty if the field is absent or null. */
    private static String text(Map<String, String> fields, String name) {
        String json = fields.getOrDefault(name, "null");
        if (json.equals("null")) {
            return "";
        }
        if (!json.startsWith("\"")) {
            throw new HttpError(400, name + " must be a string");
        }
        return ValueText.of(Json.parse(json));
    }
}
