package dev.slotrun.e2b.internal.templates;

import dev.slotrun.e2b.internal.wire.Refusals;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/** A template's name or id, and a tag or a build's id. Both are in lower case, and {@code tag} is empty if none was given. */
public record Name(String template, String tag) {
    public static final String DEFAULT_TAG = "default";
    static final int MAX_TAGS = 100;
    private static final Pattern BUILD_ID = Pattern.compile("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}");

    public static Name parse(String text) {
        String[] parts = text.strip().toLowerCase(Locale.ROOT).split(":", 2);
        return new Name(parts[0], parts.length > 1 ? parts[1] : "");
    }

    String tagOrDefault() {
        return tag.isEmpty() ? DEFAULT_TAG : tag;
    }

    void requireValid() {
        if (!template.matches("[a-z0-9_-]{1,128}") || template.equals("tags")) {
            throw Refusals.invalid(
                    "'%.200s' cannot name a template; use up to 128 letters, digits, - and _, and not 'tags'"
                            .formatted(template));
        }
    }

    /** In lower case, each once. */
    static List<String> tags(List<String> given) {
        List<String> tags = given.stream()
                .map(tag -> tag.strip().toLowerCase(Locale.ROOT))
                .distinct()
                .toList();
        for (String tag : tags) {
            if (!tag.matches("[a-z0-9._-]{1,128}") || BUILD_ID.matcher(tag).matches()) {
                throw Refusals.invalid(
                        "'%.200s' cannot be a tag; use up to 128 letters, digits, ., - and _, and no UUID"
                                .formatted(tag));
            }
        }
        if (tags.size() > MAX_TAGS) {
            throw Refusals.invalid("there are more than " + MAX_TAGS + " tags; send fewer");
        }
        return tags;
    }
}
