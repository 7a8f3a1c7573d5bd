package dev.slotrun.relay.internal.text;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Text with references. It is split once, when the plan is read, so inserted text can never be scanned.
 *
 * @param literals the text before each reference, and after the last
 */
public record Template(String source, List<String> literals, List<Reference> references) {
    /** A quoted key may hold braces. The count keeps the search linear. */
    private static final String WITH_QUOTED_KEYS =
            "\\s*+(?:input|item|steps)(?:[^{}\\[]++|" + Reference.QUOTED + "){0,64}+";

    private static final Pattern MARK = Pattern.compile("(?<escaped>\\\\\\{\\{)|\\{\\{(?<name>" + WITH_QUOTED_KEYS
            + "|[^{}]*)}}|(?<unclosed>\\{\\{\\s*(?:input|steps)\\b[\\w.-]*)");

    /** Splits the text, and passes whatever looks like a reference but is none to {@code malformed}. */
    public static Template parse(String source, Consumer<String> malformed) {
        List<String> literals = new ArrayList<>();
        List<Reference> references = new ArrayList<>();
        StringBuilder literal = new StringBuilder();
        Matcher mark = MARK.matcher(source);
        int from = 0;
        while (mark.find()) {
            literal.append(source, from, mark.start());
            from = mark.end();
            if (mark.group("escaped") != null) {
                literal.append("{{");
            } else if (mark.group("unclosed") != null) {
                malformed.accept(mark.group());
            } else {
                Reference.parse(mark.group("name"))
                        .ifPresentOrElse(
                                reference -> {
                                    references.add(reference);
                                    literals.add(literal.toString());
                                    literal.setLength(0);
                                },
                                () -> malformed.accept(mark.group()));
            }
        }
        literals.add(literal.append(source, from, source.length()).toString());
        return new Template(source, List.copyOf(literals), List.copyOf(references));
    }

    /** Stops once it is past {@link ValueText#LONGEST}, which no model is sent and no case of a branch matches. */
    public String render(Function<Reference, String> values) {
        StringBuilder text = new StringBuilder(literals.getFirst());
        for (int i = 0; i < references.size() && text.length() <= ValueText.LONGEST; i++) {
            text.append(values.apply(references.get(i))).append(literals.get(i + 1));
        }
        return text.toString();
    }
}
