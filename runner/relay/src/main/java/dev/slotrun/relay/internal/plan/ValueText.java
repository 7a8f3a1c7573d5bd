package dev.slotrun.relay.internal.plan;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.io.JsonStringEncoder;
import dev.slotrun.Json;
import dev.slotrun.staging.StrictJson;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** Turns part of a JSON value into the text of a prompt or a branch. Numbers never pass through a double. */
public final class ValueText {
    private static final Comparator<String> BY_CODE_POINT =
            Comparator.comparing(key -> key.codePoints().toArray(), Arrays::compare);
    private static final int MOST_KEYS_LISTED = 40;

    /** Past this, the plain form of a few bytes would fill the memory, so the number stays as written. */
    private static final Pattern MODEST_EXPONENT = Pattern.compile("[^eE]{1,1000}[eE][+-]?0*\\d{1,3}");

    private ValueText() {}

    /** The text at a path, or why there is none. */
    public sealed interface Lookup {
        record Found(String text) implements Lookup {}

        record Missing(String reason) implements Lookup {}
    }

    /** Follows the reference's path from {@code root}. */
    public static Lookup at(Json root, Reference reference) {
        try (JsonParser parser = StrictJson.FACTORY.createParser(root.toString())) {
            parser.nextToken();
            return descend(parser, reference, 0);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** The text of a whole value. */
    public static String of(Json value) {
        return ((Lookup.Found) at(value, new Reference(null, List.of()))).text();
    }

    /** The text as a JSON string. */
    public static String quoted(String text) {
        return '"' + new String(JsonStringEncoder.getInstance().quoteAsString(text)) + '"';
    }

    private static Lookup descend(JsonParser parser, Reference reference, int depth) throws IOException {
        JsonToken start = parser.currentToken();
        if (depth == reference.path().size()) {
            return new Lookup.Found(start == JsonToken.VALUE_STRING ? parser.getText() : compact(parser));
        }
        String wanted = reference.path().get(depth);
        if (!start.isStructStart()) {
            String kind =
                    start.isNumeric() ? "a number" : start == JsonToken.VALUE_STRING ? "a string" : start.asString();
            return new Lookup.Missing("%s is %s, which has no key '%s'".formatted(reference.name(depth), kind, wanted));
        }
        boolean array = start == JsonToken.START_ARRAY;
        List<String> keys = new ArrayList<>();
        Lookup found = null;
        int count = 0;
        for (; !parser.nextToken().isStructEnd(); count++) {
            String key = array ? Integer.toString(count) : parser.currentName();
            if (!array) {
                parser.nextToken();
            }
            if (count < MOST_KEYS_LISTED) {
                keys.add(key);
            }
            // No early return: of two equal keys the last counts, as it does for the scripts that read this value.
            if (key.equals(wanted)) {
                found = descend(parser, reference, depth + 1);
            } else {
                parser.skipChildren();
            }
        }
        return found != null
                ? found
                : new Lookup.Missing(
                        "%s has no '%s'; %s".formatted(reference.name(depth), wanted, contents(array, keys, count)));
    }

    private static String contents(boolean array, List<String> keys, int count) {
        if (count == 0) {
            return array ? "it is an empty array" : "it is an empty object";
        }
        if (array) {
            return "it is an array with the indexes 0 to " + (count - 1);
        }
        return "its keys are " + keys.stream().sorted().collect(joining(", "))
                + (count > keys.size() ? " and " + (count - keys.size()) + " more" : "");
    }

    private static String compact(JsonParser parser) throws IOException {
        return switch (parser.currentToken()) {
            case START_OBJECT -> {
                Map<String, String> members = new TreeMap<>(BY_CODE_POINT);
                for (String key = parser.nextFieldName(); key != null; key = parser.nextFieldName()) {
                    parser.nextToken();
                    members.put(key, compact(parser));
                }
                StringJoiner text = new StringJoiner(",", "{", "}");
                members.forEach((key, value) -> text.add(quoted(key) + ":" + value));
                yield text.toString();
            }
            case START_ARRAY -> {
                StringJoiner text = new StringJoiner(",", "[", "]");
                while (parser.nextToken() != JsonToken.END_ARRAY) {
                    text.add(compact(parser));
                }
                yield text.toString();
            }
            case VALUE_STRING -> quoted(parser.getText());
            case VALUE_NUMBER_INT, VALUE_NUMBER_FLOAT -> plain(parser.getText());
            default -> parser.getText();
        };
    }

    private static String plain(String number) {
        String text = number;
        if (text.contains("e") || text.contains("E")) {
            if (!MODEST_EXPONENT.matcher(text).matches()) {
                return text;
            }
            text = new BigDecimal(text).toPlainString();
        }
        if (text.contains(".")) {
            int end = text.length();
            while (text.charAt(end - 1) == '0') {
                end--;
            }
            text = text.substring(0, text.charAt(end - 1) == '.' ? end - 1 : end);
        }
        return text.equals("-0") ? "0" : text;
    }
}
