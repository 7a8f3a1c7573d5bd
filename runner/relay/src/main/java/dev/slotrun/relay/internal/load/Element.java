package dev.slotrun.relay.internal.load;

import com.fasterxml.jackson.core.JsonToken;
import dev.slotrun.Json;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;

/**
 * A value in a {@link JsonFile}, or the absence of one. Each accessor reports what is wrong and returns a harmless
 * stand-in, so that reading goes on and finds the other problems too. A JSON null counts as absent.
 *
 * @param known the keys that have been asked for
 */
record Element(
        Place place,
        JsonToken token,
        String scalar,
        Map<String, Element> members,
        List<Element> items,
        Set<String> known) {

    /** An absent member stands where its object does. */
    record Place(JsonFile file, Supplier<String> path, int start, int end) {}

    Element get(String key) {
        expectObject();
        allow(key);
        Element member = members.get(key);
        if (member != null) {
            return member;
        }
        var absent = new Place(place.file(), () -> place.path().get() + "." + key, place.start(), place.start());
        return new Element(absent, JsonToken.VALUE_NULL, "", Map.of(), List.of(), Set.of());
    }

    /** Counts fields as known although nothing reads them. */
    Element allow(String... keys) {
        if (token == JsonToken.START_OBJECT) {
            known.addAll(List.of(keys));
        }
        return this;
    }

    boolean hasNoFields() {
        expectObject();
        return members.isEmpty();
    }

    boolean isKnown(String key) {
        return known.contains(key);
    }

    /** False for an object that is taken whole, such as a schema. */
    boolean hasKnownFields() {
        return !known.isEmpty();
    }

    boolean isPresent() {
        return token != JsonToken.VALUE_NULL;
    }

    /** For an object whose keys are the writer's choice, so all of them count as known. */
    Map<String, Element> object() {
        allow(members.keySet().toArray(String[]::new));
        expectObject();
        return members;
    }

    List<Element> array() {
        expect(token == JsonToken.START_ARRAY, "an array", "write it as [...]");
        return items;
    }

    /** The string, or an empty one if absent. */
    String text() {
        return expect(token == JsonToken.VALUE_STRING, "a string", "put it in double quotes") ? scalar : "";
    }

    /** The string, which must not be blank. */
    String requiredText(String fix) {
        if (!isPresent() || (token == JsonToken.VALUE_STRING && scalar.isBlank())) {
            report(isPresent() ? "it is empty" : "it is missing", fix);
            return "";
        }
        return text();
    }

    boolean flag(boolean ifAbsent) {
        return expect(token.isBoolean(), "true or false", "write one of them, without quotes")
                ? token == JsonToken.VALUE_TRUE
                : ifAbsent;
    }

    double number(double least, double most, double ifAbsent) {
        if (!expect(token.isNumeric(), "a number", "write one, without quotes")) {
            return ifAbsent;
        }
        double value = Double.parseDouble(scalar);
        if (value < least || value > most) {
            report("%s is out of range".formatted(scalar), "use %s to %s".formatted(plain(least), plain(most)));
            return ifAbsent;
        }
        return value;
    }

    int integer(int least, int most, int ifAbsent) {
        double value = number(least, most, ifAbsent);
        if (value != Math.rint(value)) {
            report("%s is not a whole number".formatted(scalar), "round it");
        }
        return (int) value;
    }

    /** The value as it was written. */
    Json json() {
        return Json.parse(isPresent() ? place.file().slice(place.start(), place.end()) : "null");
    }

    void report(String message, String fix) {
        place.file().report(place.start(), place.path(), message, fix);
    }

    void warn(String message, String fix) {
        place.file().warn(place.start(), place.path(), message, fix);
    }

    /** Reports that this string names no {@code thing}, and lists those that exist. */
    void reportUnknown(String thing, Collection<String> known) {
        report("there is no %s '%s'".formatted(thing, scalar), oneOf(known));
    }

    static String oneOf(Collection<String> known) {
        return known.isEmpty()
                ? "there is none to choose from, so remove it"
                : "use one of: " + String.join(", ", known);
    }

    private void expectObject() {
        expect(token == JsonToken.START_OBJECT, "an object", "write it as {...}");
    }

    private boolean expect(boolean matches, String kind, String fix) {
        if (isPresent() && !matches) {
            report("it must be " + kind, fix);
        }
        return matches;
    }

    private static String plain(double value) {
        return value == Math.rint(value) ? Long.toString((long) value) : Double.toString(value);
    }
}
