package dev.slotrun.relay.internal.load;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.io.JsonEOFException;
import dev.slotrun.base.StrictJson;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A mistake in JSON syntax, put in the writer's terms.
 *
 * @param replacement mends the text at {@code offset} so that reading can go on, or is empty if the intent is unclear
 */
record Slip(int offset, String message, String fix, String replacement) {
    private static final Pattern COMMENT = Pattern.compile("(//|#)[^\\n]*|/\\*(?s:.*?)\\*/");
    private static final Pattern MISQUOTED = Pattern.compile("['‘“”]([^'’“”\"\\n]*)['’“”\"]");
    private static final Pattern PYTHON_WORD = Pattern.compile("(True|False|None)\\b");

    /** As much of a string as is in order: all but its closing quote, if nothing is wrong with it. */
    private static final Pattern OPEN_STRING =
            Pattern.compile("\"(?:[^\"\\\\\\x00-\\x1f]|\\\\[\"\\\\/bfnrt]|\\\\u\\p{XDigit}{4})*+");

    private static final Pattern WHOLE_STRINGS = Pattern.compile("(?:[^\"]|" + OPEN_STRING.pattern() + "\")*+");
    private static final Pattern LITERAL_OR_NUMBER = Pattern.compile("true|false|null|\\d.*");

    /**
     * Explains the error that the parser met at, or just after, {@code offset}.
     *
     * @param afterValue whether the last thing that the parser had read was a whole value
     */
    static Slip at(String text, int offset, boolean afterValue, JsonProcessingException error) {
        int at = Math.clamp(offset, 0, text.length());
        Matcher before = WHOLE_STRINGS.matcher(text).region(0, at);
        Matcher string = OPEN_STRING.matcher(text);
        boolean inString = before.lookingAt()
                && before.end() < at
                && string.region(before.end(), text.length()).lookingAt();
        at = inString ? string.end() : startOfWord(text, at);
        if (error instanceof JsonEOFException || at == text.length()) {
            return new Slip(
                    text.stripTrailing().length(), "the file ends too early", "close every open '\"', '[' and '{'", "");
        }
        if (inString && text.charAt(at) < ' ') {
            return new Slip(at, "a string holds a line break or a tab", "close it with '\"', or write \\n or \\t", "");
        }
        if (inString && text.charAt(at) == '\\') {
            return new Slip(at, "this backslash starts no escape", "write it twice: \\\\", " ");
        }
        Slip known = inString ? null : known(text, at, afterValue);
        if (known != null) {
            return known;
        }
        String reason = StrictJson.explain(error).reason();
        return new Slip(at, reason, "check the quotes, commas and brackets here; keys and text take double quotes", "");
    }

    private static @Nullable Slip known(String text, int at, boolean afterValue) {
        Matcher comment = COMMENT.matcher(text).region(at, text.length());
        // The parser names the character after the slash that opens a comment in some places, and the slash in others.
        if (comment.lookingAt()
                || (at > 0 && comment.region(at - 1, text.length()).lookingAt())) {
            return new Slip(
                    comment.start(),
                    "JSON has no comments",
                    "remove it",
                    " ".repeat(comment.group().length()));
        }
        Matcher word = PYTHON_WORD.matcher(text).region(at, text.length());
        if (word.lookingAt()) {
            String json = word.group().equals("None") ? "null" : word.group().toLowerCase(Locale.ROOT);
            return new Slip(at, word.group() + " is Python's spelling", "write " + json, json);
        }
        Matcher quoted = MISQUOTED.matcher(text).region(at, text.length());
        if (quoted.lookingAt()) {
            return new Slip(
                    at, "these are not JSON's quotes", "use straight double quotes", '"' + quoted.group(1) + '"');
        }
        char found = text.charAt(at);
        if (found == '\u00A0') {
            return new Slip(at, "this is a no-break space", "replace it with an ordinary space", " ");
        }
        int afterPrevious = text.substring(0, at).stripTrailing().length();
        if ((found == '}' || found == ']') && text.startsWith(",", afterPrevious - 1)) {
            return new Slip(afterPrevious - 1, "a comma stands before '" + found + "'", "remove the comma", " ");
        }
        boolean commaIsDue = afterValue && ",-".indexOf(text.charAt(afterPrevious - 1)) < 0;
        if (commaIsDue && "\"{[".indexOf(found) >= 0) {
            return new Slip(afterPrevious, "a comma is missing", "add it", afterPrevious < at ? "," : "");
        }
        return null;
    }

    /** The parser may name the end of a word that it does not know. */
    private static int startOfWord(String text, int near) {
        int at = near;
        while (at > 0 && Character.isJavaIdentifierPart(text.charAt(at - 1))) {
            at--;
        }
        return LITERAL_OR_NUMBER.matcher(text).region(at, near).matches() ? near : at;
    }
}
