package dev.slotrun.relay.internal.node;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.BigIntegerNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.math.BigDecimal;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Writes {@code 3.0} as {@code 3} where a schema asks for an integer. To a schema they are equal; to Python, not. */
final class WholeNumbers {
    /** An exponent must not make a short text long. */
    private static final int MOST_DIGITS = 40;

    private final JsonNode root;

    private WholeNumbers(JsonNode root) {
        this.root = root;
    }

    /** Changes the members of {@code value} in place. */
    static JsonNode in(JsonNode value, JsonNode schema) {
        return new WholeNumbers(schema).convert(value, List.of(schema));
    }

    private JsonNode convert(JsonNode value, List<JsonNode> given) {
        Set<JsonNode> schemas = withAlternatives(given);
        if (schemas.isEmpty()) {
            return value;
        }
        if (value instanceof ObjectNode object) {
            for (var field : object.properties()) {
                field.setValue(convert(
                        field.getValue(),
                        schemas.stream()
                                .map(each -> ofField(each, field.getKey()))
                                .toList()));
            }
        } else if (value instanceof ArrayNode array) {
            for (int at = 0; at < array.size(); at++) {
                int index = at;
                array.set(
                        at,
                        convert(
                                array.get(at),
                                schemas.stream()
                                        .map(each -> ofItem(each, index))
                                        .toList()));
            }
        } else if (value.isFloatingPointNumber()
                && isWhole(value.decimalValue())
                && schemas.stream().anyMatch(WholeNumbers::wantsInteger)
                && schemas.stream().noneMatch(each -> hasType(each, "number"))) {
            return BigIntegerNode.valueOf(
                    value.decimalValue().stripTrailingZeros().toBigInteger());
        }
        return value;
    }

    /** Every schema that may apply to the same value. */
    private Set<JsonNode> withAlternatives(List<JsonNode> given) {
        Set<JsonNode> found = Collections.newSetFromMap(new IdentityHashMap<>());
        Deque<JsonNode> pending = new ArrayDeque<>(given);
        while (!pending.isEmpty()) {
            JsonNode schema = pending.pop();
            if (schema.isObject() && found.add(schema)) {
                List.of("allOf", "anyOf", "oneOf")
                        .forEach(key -> schema.path(key).forEach(pending::add));
                String reference = schema.path("$ref").asText();
                if (reference.equals("#") || reference.startsWith("#/")) {
                    pending.add(root.at(reference.substring(1)));
                }
            }
        }
        return found;
    }

    private static JsonNode ofField(JsonNode schema, String name) {
        JsonNode named = schema.path("properties").path(name);
        return named.isMissingNode() ? schema.path("additionalProperties") : named;
    }

    private static JsonNode ofItem(JsonNode schema, int index) {
        JsonNode placed =
                schema.path(schema.has("prefixItems") ? "prefixItems" : "items").path(index);
        return placed.isMissingNode() ? schema.path("items") : placed;
    }

    private static boolean isWhole(BigDecimal number) {
        return (long) number.precision() - number.scale() <= MOST_DIGITS
                && number.precision() <= 2 * MOST_DIGITS
                && number.stripTrailingZeros().scale() <= 0;
    }

    private static boolean wantsInteger(JsonNode schema) {
        List<JsonNode> numbers = Stream.concat(schema.path("enum").valueStream(), Stream.of(schema.path("const")))
                .filter(JsonNode::isNumber)
                .toList();
        return hasType(schema, "integer")
                || (!numbers.isEmpty() && numbers.stream().allMatch(JsonNode::isIntegralNumber));
    }

    private static boolean hasType(JsonNode schema, String type) {
        JsonNode types = schema.path("type");
        return Stream.concat(Stream.of(types), types.valueStream())
                .anyMatch(each -> each.asText().equals(type));
    }
}
