package dev.slotrun.http;

import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Typed access to one JSON object of a request. Null counts as absent. A wrong type is a 400 that names the field. */
public final class Fields {
    private final Map<?, ?> values;
    private final String prefix;
    private final Set<String> asked = new HashSet<>();

    public Fields(Map<?, ?> values, String prefix) {
        this.values = values;
        this.prefix = prefix;
    }

    public boolean has(String name) {
        return values.get(name) != null;
    }

    public Fields require(String name) {
        if (!has(name)) {
            throw new HttpError(400, pathOf(name) + " is missing");
        }
        return this;
    }

    /** For a field that another module reads. */
    public @Nullable Object untyped(String name) {
        asked.add(name);
        return values.get(name);
    }

    public String text(String name, String ifAbsent) {
        return get(name, String.class, "a string").orElse(ifAbsent);
    }

    public String requiredText(String name) {
        return require(name).text(name, "");
    }

    public boolean flag(String name, boolean ifAbsent) {
        return get(name, Boolean.class, "true or false").orElse(ifAbsent);
    }

    public Optional<Double> number(String name) {
        return get(name, Number.class, "a number").map(Number::doubleValue);
    }

    /** Larger ones become the largest int. */
    public Optional<Integer> wholeNumber(String name) {
        if (number(name).filter(number -> number != Math.rint(number)).isPresent()) {
            throw wrongType(name, "a whole number");
        }
        return number(name).map(Double::intValue);
    }

    public int wholeNumber(String name, int ifAbsent, int most) {
        if (number(name).filter(number -> number < 0 || number > most).isPresent()) {
            throw wrongType(name, "a whole number from 0 to " + most);
        }
        return wholeNumber(name).orElse(ifAbsent);
    }

    public Fields object(String name) {
        return new Fields(get(name, Map.class, "an object").orElse(Map.of()), prefix + name + ".");
    }

    public List<Fields> objects(String name) {
        return list(name, Map.class, "an array of objects").stream()
                .map(item -> new Fields(item, prefix + name + "."))
                .toList();
    }

    public List<String> texts(String name) {
        return list(name, String.class, "an array of strings");
    }

    /** Every field, each of which has to be a string. */
    public Map<String, String> asTexts() {
        Map<String, String> texts = new LinkedHashMap<>();
        values.keySet().forEach(name -> texts.put((String) name, requiredText((String) name)));
        return texts;
    }

    /** The fields that are set, and that nobody has asked for so far. */
    public List<String> unknown() {
        return values.keySet().stream()
                .map(String.class::cast)
                .filter(name -> has(name) && !asked.contains(name))
                .toList();
    }

    /** Call it after the last field is read. An empty array or object asks for nothing, so it passes. */
    public void refuseOthers() {
        for (String name : unknown()) {
            Object value = values.get(name);
            if (!List.of().equals(value) && !Map.of().equals(value)) {
                throw new HttpError(400, "the option " + pathOf(name) + " is not supported by Slotrun; leave it out");
            }
        }
    }

    /** What a message calls the field. */
    public String pathOf(String name) {
        return "%s%.200s".formatted(prefix, name);
    }

    private <T> List<T> list(String name, Class<T> type, String expected) {
        List<?> items = get(name, List.class, expected).orElse(List.of());
        if (!items.stream().allMatch(type::isInstance)) {
            throw wrongType(name, expected);
        }
        return items.stream().map(type::cast).toList();
    }

    private <T> Optional<T> get(String name, Class<T> type, String expected) {
        Object value = untyped(name);
        if (value != null && !type.isInstance(value)) {
            throw wrongType(name, expected);
        }
        return Optional.ofNullable(type.cast(value));
    }

    private HttpError wrongType(String name, String expected) {
        return new HttpError(400, pathOf(name) + " must be " + expected);
    }
}
