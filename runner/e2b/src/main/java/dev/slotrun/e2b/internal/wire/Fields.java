package dev.slotrun.e2b.internal.wire;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.Tab;
import dev.slotrun.http.Exchange;
import java.io.IOException;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** A JSON object that a client sent. Null counts as absent, and a field that nobody asked for is refused by name. */
public final class Fields {
    /** A sandbox's record stays in memory for as long as the sandbox does. */
    private static final int MAX_SETTINGS_BYTES = 256 << 10;

    private static final int MAX_SETTINGS_PARTS = 4096;

    private final String prefix;
    private final JsonNode object;
    private final Set<String> read = new HashSet<>();

    private Fields(String prefix, JsonNode object) {
        this.prefix = prefix;
        this.object = object;
    }

    public static Fields of(Exchange exchange) {
        byte[] json = Wire.body(exchange, MAX_SETTINGS_BYTES);
        if (Parts.ofJson(json, json.length) > MAX_SETTINGS_PARTS) {
            throw Refusals.of(
                    "too_large", "the body has more than " + MAX_SETTINGS_PARTS + " names and values; send fewer");
        }
        return parse(json);
    }

    /** For a body that may hold a long text. */
    public static Fields ofLarge(Exchange exchange) {
        byte[] json = Wire.body(exchange, Wire.MAX_BODY_BYTES);
        Tab.add(Parts.HEAP_A_PART * Parts.ofJson(json, json.length));
        return parse(json);
    }

    private static Fields parse(byte[] body) {
        try {
            JsonNode tree = Wire.JSON.readTree(body);
            if (!tree.isObject() && !tree.isMissingNode() && !tree.isNull()) {
                throw Refusals.invalid("the body must be a JSON object");
            }
            return new Fields("", tree);
        } catch (IOException error) {
            String cause = error instanceof JsonProcessingException json ? json.getOriginalMessage() : "" + error;
            throw Refusals.invalid("the body is not JSON: " + cause);
        }
    }

    public boolean has(String name) {
        return object.hasNonNull(name);
    }

    private JsonNode take(String name, Predicate<JsonNode> fits, String kind) {
        read.add(name);
        if (has(name) && !fits.test(object.path(name))) {
            throw Refusals.invalid(prefix + name + " must be " + kind);
        }
        return object.path(name);
    }

    public String text(String name, String fallback) {
        JsonNode value = take(name, JsonNode::isTextual, "a string");
        return has(name) ? value.asText() : fallback;
    }

    public String text(String name) {
        require(name);
        return text(name, "");
    }

    public boolean flag(String name, boolean fallback) {
        return take(name, JsonNode::isBoolean, "true or false").asBoolean(fallback);
    }

    public int number(String name, int fallback, int most) {
        Predicate<JsonNode> fits =
                value -> value.canConvertToExactIntegral() && value.asDouble() >= 0 && value.asDouble() <= most;
        return take(name, fits, "a whole number from 0 to " + most).asInt(fallback);
    }

    public List<String> texts(String name) {
        JsonNode list = take(name, value -> value.isArray() && allText(value), "a list of strings");
        return list.valueStream().map(JsonNode::asText).toList();
    }

    public Map<String, String> textMap(String name) {
        Map<String, String> map = new LinkedHashMap<>();
        take(name, value -> value.isObject() && allText(value), "an object of strings")
                .forEachEntry((key, value) -> map.put(key, value.asText()));
        return map;
    }

    public Map<String, String> variables(String name) {
        Map<String, String> variables = textMap(name);
        variables.forEach((key, value) -> {
            if (key.isEmpty() || key.contains("=") || (key + value).contains("\0")) {
                throw Refusals.invalid(
                        "%s%s: the variable '%s' has = in its name, no name or a NUL".formatted(prefix, name, key));
            }
        });
        return variables;
    }

    public Fields object(String name) {
        return new Fields(prefix + name + ".", take(name, JsonNode::isObject, "an object"));
    }

    public List<Fields> objects(String name) {
        return take(
                        name,
                        value -> value.isArray() && value.valueStream().allMatch(JsonNode::isObject),
                        "a list of objects")
                .valueStream()
                .map(item -> new Fields(prefix + name + ".", item))
                .toList();
    }

    public void require(String name) {
        if (!has(name)) {
            throw Refusals.invalid(prefix + name + " is missing");
        }
    }

    /** Call it after the last field is read. An empty list or object asks for nothing, so it passes. */
    public void refuseOthers() {
        object.forEachEntry((name, value) -> {
            if (!read.contains(name) && !value.isNull() && !(value.isContainerNode() && value.isEmpty())) {
                throw Refusals.invalid("the option " + prefix + name + " is not supported by Slotrun; leave it out");
            }
        });
    }

    private static boolean allText(JsonNode container) {
        return container.valueStream().allMatch(JsonNode::isTextual);
    }
}
