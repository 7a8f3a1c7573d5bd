package dev.slotrun.relay.internal.schema;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.DecimalNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.slotrun.relay.internal.text.JsonView;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.AbstractList;
import java.util.AbstractMap;
import java.util.AbstractSet;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Jackson's nodes over a {@link JsonView}. A part is read when it is asked for, and a container keeps none. */
final class ViewNodes {
    private static final JsonNodeFactory NODES = JsonNodeFactory.instance;
    private static final int MOST_DIGITS = 10_000;
    private static final int DIGITS_OF_A_LONG = 18;
    private static final int WIDE_OBJECT = 256;
    private static final Pattern VAST_EXPONENT = Pattern.compile("[eE][+-]?0*+\\d{5}");

    private final JsonView view;
    private final Runnable proceed;

    /** Long texts and wide objects. Errors refer to their nodes, and must not each hold a copy. */
    private final Map<Integer, JsonNode> large = new HashMap<>();

    /** {@code proceed} is called for each part, and throws to stop the reading. */
    ViewNodes(JsonView view, Runnable proceed) {
        this.view = view;
        this.proceed = proceed;
    }

    JsonNode at(int at) {
        proceed.run();
        JsonNode known = large.isEmpty() ? null : large.get(at);
        if (known != null) {
            return known;
        }
        return switch (view.kind(at)) {
            case '{' -> new ObjectNode(NODES, new Members(at));
            case '[' -> new Array(new Items(at));
            case '"' -> text(at);
            case 't', 'f' -> NODES.booleanNode(view.kind(at) == 't');
            case 'n' -> NODES.nullNode();
            default -> number(at);
        };
    }

    private JsonNode text(int at) {
        JsonNode text = NODES.textNode(view.text(at));
        if (JsonView.isLong(view.end(at) - at)) {
            large.put(at, text);
        }
        return text;
    }

    /** Arithmetic cannot be stopped, and its time grows with the square of the digits. */
    private JsonNode number(int at) {
        String number = view.end(at) - at > MOST_DIGITS ? null : view.literal(at);
        boolean hasExponent = number != null && (number.contains("e") || number.contains("E"));
        if (number == null || (hasExponent && VAST_EXPONENT.matcher(number).find())) {
            throw new Unchecked("a number has over %d digits, the limit; pass it as a string".formatted(MOST_DIGITS));
        }
        if (hasExponent || number.contains(".")) {
            return DecimalNode.valueOf(new BigDecimal(number));
        }
        if (number.length() > DIGITS_OF_A_LONG) {
            return NODES.numberNode(new BigInteger(number));
        }
        long whole = Long.parseLong(number);
        return whole == (int) whole ? NODES.numberNode((int) whole) : NODES.numberNode(whole);
    }

    /** An array that can also say where its items lie. */
    @SuppressWarnings({"serial", "unchecked"})
    static final class Array extends ArrayNode {
        private final Items items;

        private Array(Items items) {
            super(NODES, items);
            this.items = items;
        }

        int offsetOf(int index) {
            return items.offsetOf(index);
        }

        JsonNode itemAt(int offset) {
            return items.nodes().at(offset);
        }
    }

    /** Quick when it is read from start to end, which is how the library reads it. */
    private final class Items extends AbstractList<JsonNode> {
        private final int array;
        private int size = -1;
        private int index = Integer.MAX_VALUE;
        private int offset;

        Items(int array) {
            this.array = array;
        }

        @Override
        public int size() {
            if (size < 0) {
                size = (int) view.items(array).count();
            }
            return size;
        }

        @Override
        public JsonNode get(int wanted) {
            return at(offsetOf(wanted));
        }

        int offsetOf(int wanted) {
            if (wanted < index) {
                index = 0;
                offset = view.first(array);
            }
            for (; index < wanted; index++) {
                offset = view.next(offset);
            }
            return offset;
        }

        ViewNodes nodes() {
            return ViewNodes.this;
        }
    }

    private final class Members extends AbstractMap<String, JsonNode> {
        private final int object;
        private int @Nullable [] keys;

        Members(int object) {
            this.object = object;
        }

        @Override
        public @Nullable JsonNode get(Object name) {
            int[] sorted = keys();
            for (int low = 0, high = sorted.length; low < high; ) {
                int middle = (low + high) >>> 1;
                int order = JsonView.compareByCodePoint(at(sorted[middle]).textValue(), (String) name);
                if (order == 0) {
                    return at(view.valueOf(sorted[middle]));
                }
                low = order < 0 ? middle + 1 : low;
                high = order < 0 ? high : middle;
            }
            return null;
        }

        @Override
        public boolean containsKey(Object name) {
            return get(name) != null;
        }

        @Override
        public Set<Entry<String, JsonNode>> entrySet() {
            return new AbstractSet<>() {
                @Override
                public int size() {
                    return keys().length;
                }

                @Override
                public Iterator<Entry<String, JsonNode>> iterator() {
                    int[] asWritten = keys().clone();
                    Arrays.sort(asWritten);
                    return Arrays.stream(asWritten)
                            .mapToObj(key -> Map.entry(at(key).textValue(), at(view.valueOf(key))))
                            .iterator();
                }
            };
        }

        private int[] keys() {
            if (keys == null) {
                keys = view.sortedKeys(object);
                if (keys.length > WIDE_OBJECT) {
                    large.put(object, new ObjectNode(NODES, this));
                }
            }
            return keys;
        }
    }
}
