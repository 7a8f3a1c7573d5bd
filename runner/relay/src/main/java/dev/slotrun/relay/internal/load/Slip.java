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

    /** Explains the error that the parser met at, or just after, {@code offset}. */
    static Slip at(String text, int offset, JsonProcessingException error) {
        String complaint = error.getOriginalMessage();
        if (error instanceof JsonEOFException || complaint.startsWith("Unexpected end-of-input")) {
            return new Slip(
                    text.stripTrailing().length(), "the file ends too early", "close every open '\"', '[' and '{'", "");
        }
        int at = Math.clamp(offset, 0, text.length() - 1);
        if (complaint.startsWith("Illegal unquoted character")) {
            return new Slip(at, "a string holds a line break or a tab", "close it with '\"', or write \\n or \\t", "");
        }
        if (complaint.startsWith("Unrecognized character escape")) {
            return new Slip(text.lastIndexOf('\\', at), "this backslash starts no escape", "write it twice: \\\\", " ");
        }
        if (complaint.startsWith("Unrecognized token")) {
            at = startOfWord(text, at);
        }
        Slip known = known(text, at, complaint);
        if (known != null) {
            return known;
        }
        String reason = String.valueOf(StrictJson.explain(error).getMessage())
                .replaceFirst("^line -?\\d+, column -?\\d+: ", "");
        return new Slip(at, reason, "check the quotes, commas and brackets here; keys and text take double quotes", "");
    }

    private static @Nullable Slip known(String text, int at, String complaint) {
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
        if (complaint.contains("was expecting comma") && "\"{[".indexOf(found) >= 0) {
            return new Slip(afterPrevious, "a comma is missing", "add it", afterPrevious < at ? "," : "");
        }
        return null;
    }

    private static int startOfWord(String text, int near) {
        int at = near;
        while (at > 0 && Character.isJavaIdentifierPart(text.charAt(at - 1))) {
            at--;
        }
        return at;
    }
}
