package dev.slotrun.app.execute;

import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Typed access to one object of a request body. A wrong type is an {@link IllegalArgumentException} that names it. */
final class Fields {
    private final Map<?, ?> values;
    private final String prefix;
    private final Set<String> asked = new HashSet<>();

    Fields(Map<?, ?> values, String prefix) {
        this.values = values;
        this.prefix = prefix;
    }

    /** For a field that another module reads. */
    @Nullable
    Object untyped(String name) {
        asked.add(name);
        return values.get(name);
    }

    /** The fields that are set, and that nobody has asked for so far. */
    List<String> unknown() {
        return values.keySet().stream()
                .map(String.class::cast)
                .filter(name -> values.get(name) != null && !asked.contains(name))
                .toList();
    }

    IllegalArgumentException notKnown(String name, String remedy) {
        return new IllegalArgumentException("there is no field %s%.200s; %s".formatted(prefix, name, remedy));
    }

    Optional<String> text(String name) {
        return get(name, String.class, "a string");
    }

    public boolean flag(String name) {
        return get(name, Boolean.class, "true or false").orElse(false);
    }

    public Optional<Double> number(String name) {
        return get(name, Number.class, "a number").map(Number::doubleValue);
    }

    /** Larger ones become the largest int, which every use of them caps anyway. */
    Optional<Integer> wholeNumber(String name) {
        if (number(name).filter(number -> number != Math.rint(number)).isPresent()) {
            throw wrongType(name, "a whole number");
        }
        return number(name).map(Double::intValue);
    }

    public Fields object(String name) {
        return new Fields(get(name, Map.class, "an object").orElse(Map.of()), prefix + name + ".");
    }

    public List<String> texts(String name) {
        List<?> items = get(name, List.class, "an array of strings").orElse(List.of());
        if (!items.stream().allMatch(String.class::isInstance)) {
            throw wrongType(name, "an array of strings");
        }
        return items.stream().map(String.class::cast).toList();
    }

    /** Every field, each of which has to be a string. */
    Map<String, String> asTexts() {
        Map<String, String> texts = new LinkedHashMap<>();
        values.keySet()
                .forEach(name -> texts.put((String) name, text((String) name).orElseThrow()));
        return texts;
    }

    private <T> Optional<T> get(String name, Class<T> type, String expected) {
        Object value = untyped(name);
        if (value != null && !type.isInstance(value)) {
            throw wrongType(name, expected);
        }
        return Optional.ofNullable(type.cast(value));
    }

    private IllegalArgumentException wrongType(String name, String expected) {
        return new IllegalArgumentException("%s%.200s must be %s".formatted(prefix, name, expected));
    }
}
