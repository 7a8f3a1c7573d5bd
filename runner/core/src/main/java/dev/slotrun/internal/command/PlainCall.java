package dev.slotrun.internal.command;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Recognises a command line that is nothing but literal words, perhaps several commands joined by {@code &&}. Such a
 * line means the same with no shell. At anything that a shell would expand or interpret, it gives up.
 */
public final class PlainCall {
    private static final String INERT_PUNCTUATION = "_-./:,+=@%";
    private static final String ESCAPED_IN_DOUBLE_QUOTES = "\"\\$`";

    private final String line;
    private int at;

    private PlainCall(String line) {
        this.line = line;
    }

    /** The words of each command, or nothing if the line needs a shell. */
    public static Optional<List<List<String>>> split(String line) {
        return new PlainCall(line).commands();
    }

    private Optional<List<List<String>>> commands() {
        List<List<String>> commands = new ArrayList<>();
        do {
            skip(" \t\n");
            List<String> words = new ArrayList<>();
            while (at < line.length() && line.charAt(at) != '&' && line.charAt(at) != '\n') {
                StringBuilder word = new StringBuilder();
                if (!readWord(word)) {
                    return Optional.empty();
                }
                words.add(word.toString());
                skip(" \t");
            }
            if (words.isEmpty()) {
                return Optional.empty();
            }
            commands.add(List.copyOf(words));
        } while (take("&&"));
        skip(" \t\n");
        return at == line.length() ? Optional.of(commands) : Optional.empty();
    }

    private boolean readWord(StringBuilder word) {
        while (at < line.length() && " \t\n&".indexOf(line.charAt(at)) < 0) {
            char next = line.charAt(at++);
            boolean literal = switch (next) {
                case '\'' -> readSingleQuoted(word);
                case '"' -> readDoubleQuoted(word);
                case '\\' -> at < line.length() && line.charAt(at) != '\n' && append(word, line.charAt(at++));
                default -> isInert(next) && append(word, next);
            };
            if (!literal) {
                return false;
            }
        }
        return true;
    }

    private boolean readSingleQuoted(StringBuilder word) {
        int end = line.indexOf('\'', at);
        if (end >= 0) {
            word.append(line, at, end);
            at = end + 1;
        }
        return end >= 0;
    }

    private boolean readDoubleQuoted(StringBuilder word) {
        while (at < line.length()) {
            char next = line.charAt(at++);
            if (next == '"') {
                return true;
            }
            if (next == '$' || next == '`' || (next == '\\' && line.startsWith("\n", at))) {
                return false;
            }
            boolean escape =
                    next == '\\' && at < line.length() && ESCAPED_IN_DOUBLE_QUOTES.indexOf(line.charAt(at)) >= 0;
            word.append(escape ? line.charAt(at++) : next);
        }
        return false;
    }

    private static boolean isInert(char next) {
        return next > 127 || Character.isLetterOrDigit(next) || INERT_PUNCTUATION.indexOf(next) >= 0;
    }

    private static boolean append(StringBuilder word, char next) {
        word.append(next);
        return true;
    }

    private boolean take(String text) {
        boolean found = line.startsWith(text, at);
        at += found ? text.length() : 0;
        return found;
    }

    private void skip(String characters) {
        while (at < line.length() && characters.indexOf(line.charAt(at)) >= 0) {
            at++;
        }
    }
}
