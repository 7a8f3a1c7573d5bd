package dev.slotrun.relay.internal.schema;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.relay.internal.text.JsonView;

/**
 * How much memory a check may need, by the keywords in its schema. With some, the library notes every item or member.
 *
 * @param perByte for JSON inside a string, which draft 7 parses
 */
record Appetite(int perItem, int perMember, int perByte, boolean comparesItems, boolean backtracks) {
    private static final int PER_SORTED_KEY = 12;

    static Appetite of(JsonNode schema) {
        boolean backtracks = schema.findValues("pattern").stream()
                        .anyMatch(pattern -> pattern.isTextual() && EcmaPattern.backtracks(pattern.textValue()))
                || schema.findValues("patternProperties").stream()
                        .flatMap(JsonNode::propertyStream)
                        .anyMatch(member -> EcmaPattern.backtracks(member.getKey()));
        boolean parsesText = has(schema, "contentMediaType")
                && schema.path("$schema").asText().contains("draft-07");
        return new Appetite(
                (has(schema, "contains") ? 28 : 0) * (has(schema, "unevaluatedItems") ? 3 : 1),
                has(schema, "unevaluatedProperties") ? 200 : 0,
                parsesText ? 30 : 0,
                has(schema, "uniqueItems"),
                backtracks);
    }

    long bytesFor(JsonView value, int size) {
        long reading = 2 * value.longTextBytes()
                + (long) PER_SORTED_KEY * value.widestObject()
                + (comparesItems ? (long) Long.BYTES * value.widestArray() : 0);
        return Math.min(reading, 2L * size)
                + (long) perItem * value.widestArray()
                + (long) perMember * value.widestObject()
                + perByte * value.longTextBytes()
                + (backtracks ? EcmaPattern.stackBytes(value.longTextBytes()) : 0);
    }

    private static boolean has(JsonNode schema, String keyword) {
        return schema.findValue(keyword) != null;
    }
}
