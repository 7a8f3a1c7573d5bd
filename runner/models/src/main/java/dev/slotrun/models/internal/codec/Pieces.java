package dev.slotrun.models.internal.codec;

import static dev.slotrun.models.internal.codec.Completion.textOf;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.POJONode;
import dev.slotrun.Json;
import dev.slotrun.models.internal.transport.Receiver;
import java.util.List;
import java.util.Set;

/** Joins the pieces of a stream into the message that would have come whole, and bounds its size. */
final class Pieces {
    /** These come whole, and may come again. Any other text comes in parts. */
    private static final Set<String> WHOLE = Set.of("role", "id", "type", "format", "signature", "thought_signature");

    private static final List<String> PROSE = List.of("text", "thinking", "summary", "signature");

    private static final int BYTES_AN_OBJECT = 64;

    private long held;

    /** The tree as plain JSON. Until then a text that grows is a builder, so that joining takes linear time. */
    static ObjectNode joined(ObjectNode tree) {
        return Json.of(tree).as(ObjectNode.class);
    }

    void merge(ObjectNode into, JsonNode piece) {
        for (var field : piece.properties()) {
            merge(into, field.getKey(), field.getValue());
        }
    }

    void merge(ObjectNode into, String name, JsonNode more) {
        JsonNode known = into.path(name);
        if (more.isNull() || more.isMissingNode() || (isEmptyText(more) && !known.isMissingNode() && !known.isNull())) {
            return;
        }
        if (more.isArray() || (known.isArray() && more.isTextual())) {
            ArrayNode list = known instanceof ArrayNode array ? array : asParts(into, name);
            for (JsonNode item : more.isArray() ? more : List.of(textPart(into, more))) {
                add(list, item);
            }
        } else if (known instanceof ObjectNode object && more.isObject()) {
            merge(object, more);
        } else if (more.isTextual() && isText(known) && !WHOLE.contains(name)) {
            append(into, name, more.asText());
        } else {
            set(into, name, more);
        }
    }

    void set(ObjectNode into, String name, JsonNode value) {
        JsonNode old = into.replace(name, value);
        if (!value.equals(old)) {
            hold(value.toString().length()
                    + (old == null ? name.length() : -old.toString().length()));
        }
    }

    ObjectNode addObject(ArrayNode list) {
        hold(BYTES_AN_OBJECT);
        return list.addObject();
    }

    /** Adds an object that starts as {@code given} is. */
    ObjectNode addObject(ArrayNode list, JsonNode given) {
        ObjectNode added = addObject(list);
        given.properties().forEach(field -> set(added, field.getKey(), field.getValue()));
        return added;
    }

    @SuppressWarnings("UnnecessaryStringBuilder") // It is kept, and the next piece is added to it.
    private void append(ObjectNode into, String name, String more) {
        JsonNode known = into.path(name);
        if (name.equals("name") && known.isTextual() && known.asText().equals(more)) {
            // Some servers repeat a function's name with each piece of its arguments.
            return;
        }
        hold(more.length());
        if (known instanceof POJONode node && node.getPojo() instanceof StringBuilder text) {
            text.append(more);
        } else {
            into.putPOJO(name, new StringBuilder(known.asText()).append(more));
        }
    }

    /** A part of prose goes on until its kind or index changes, or it is signed. Any other item stands alone. */
    private void add(ArrayNode list, JsonNode item) {
        if (list.path(list.size() - 1) instanceof ObjectNode last
                && PROSE.stream().anyMatch(item::has)
                && last.path("type").equals(item.path("type"))
                && last.path("index").equals(item.path("index"))
                && textOf(last.path("signature")).isEmpty()) {
            merge(last, item);
        } else {
            hold(item.toString().length());
            list.add(item);
        }
    }

    /** Mistral's content changes between a text and a list of parts within one stream. */
    private static ArrayNode asParts(ObjectNode into, String name) {
        JsonNode known = into.path(name);
        ArrayNode parts = into.putArray(name);
        return isText(known) && !isEmptyText(known) ? parts.add(textPart(into, known)) : parts;
    }

    private static JsonNode textPart(ObjectNode beside, JsonNode text) {
        return beside.objectNode().put("type", "text").set("text", text);
    }

    private static boolean isText(JsonNode value) {
        return value.isTextual() || value.isPojo();
    }

    private static boolean isEmptyText(JsonNode value) {
        return value.isTextual() && value.asText().isEmpty();
    }

    private void hold(int more) {
        held += more;
        if (held > Receiver.LONGEST_REPLY) {
            throw Receiver.tooLong(Receiver.LONGEST_REPLY);
        }
    }
}
