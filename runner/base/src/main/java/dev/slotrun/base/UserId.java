package dev.slotrun.base;

import java.util.regex.Pattern;

/** What may name a user. Such a name is safe in a path, a key and a header. */
public final class UserId {
    /** For messages. */
    public static final String FORM = "1 to 128 letters, digits, _ or -";

    private static final Pattern PATTERN = Pattern.compile("[a-zA-Z0-9_-]{1,128}");

    private UserId() {}

    public static boolean isValid(String text) {
        return PATTERN.matcher(text).matches();
    }
}
