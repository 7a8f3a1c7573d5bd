package dev.slotrun.relay.internal.text;

import dev.slotrun.Json;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A place in the run's input, in a node's value or in a loop's item.
 *
 * @param nodeId null for the input and for the item
 */
public record Reference(@Nullable String nodeId, boolean isItem, List<String> path) {
    /** A key in brackets, as a JSON string. */
    static final String QUOTED = "\\[\"(?:[^\"\\\\]++|\\\\.)*+\"]";

    /** A key after a dot ends at the next, or where a quoted one begins. */
    private static final Pattern KEY =
            Pattern.compile("\\.?(?<quoted>" + QUOTED + ")|\\.(?<plain>(?:[^.\\[]++|\\[(?!\"))++)");

    private static final Pattern NEEDS_NO_QUOTES = Pattern.compile("[^.\\[{}]*[^.\\[{}\\s]");

    /** Reads what stands between the braces. */
    static Optional<Reference> parse(String text) {
        String keys = "." + text.strip();
        List<String> parts = new ArrayList<>();
        Matcher key = KEY.matcher(keys);
        for (int at = 0; at < keys.length(); at = key.end()) {
            if (!key.region(at, keys.length()).lookingAt()) {
                return Optional.empty();
            }
            try {
                parts.add(key.group("plain") != null ? key.group("plain") : unquoted(key.group("quoted")));
            } catch (IllegalArgumentException badEscape) {
                return Optional.empty();
            }
        }
        if (List.of("input", "item").contains(parts.getFirst())) {
            return Optional.of(
                    new Reference(null, parts.getFirst().equals("item"), List.copyOf(parts.subList(1, parts.size()))));
        }
        if (parts.size() >= 3 && parts.get(0).equals("steps") && parts.get(2).equals("output")) {
            return Optional.of(new Reference(parts.get(1), false, List.copyOf(parts.subList(3, parts.size()))));
        }
        return Optional.empty();
    }

    private static String unquoted(String inBrackets) {
        return new JsonView(Json.parse(inBrackets.substring(1, inBrackets.length() - 1))).text(0);
    }

    /** The name of the value that the first {@code depth} keys lead to. */
    String name(int depth) {
        StringBuilder name =
                new StringBuilder(isItem ? "item" : nodeId == null ? "input" : "steps." + nodeId + ".output");
        path.subList(0, depth).forEach(key -> name.append(spelt(key)));
        return name.toString();
    }

    /** A key as it follows a value's name. */
    static String spelt(String key) {
        return NEEDS_NO_QUOTES.matcher(key).matches() ? "." + key : "[" + ValueText.quoted(key) + "]";
    }

    @Override
    public String toString() {
        return "{{" + name(path.size()) + "}}";
    }
}
