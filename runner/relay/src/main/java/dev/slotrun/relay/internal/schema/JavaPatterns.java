package dev.slotrun.relay.internal.schema;

import com.networknt.schema.regex.RegularExpression;
import com.networknt.schema.regex.RegularExpressions;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/**
 * The patterns of a release that was published when they were Java's, and that mean what they did then. A plain one is
 * matched in linear time. Any other goes to Java's own engine, since no other reads all of that syntax alike.
 */
final class JavaPatterns {
    private static final String ESCAPE = "\\\\(?:[dDwWsStnrfAz\\p{Punct}]|x\\p{XDigit}{2}|u[^dD]\\p{XDigit}{3})";
    private static final String FLAT_CLASS = "\\[\\^?+(?:" + ESCAPE + "|(?!&&)[^\\\\\\[\\]])++]";

    /** What Java and ECMA-262 read alike, but for the characters in {@code .} and in a space. */
    private static final Pattern PLAIN =
            Pattern.compile("(?:" + ESCAPE + "|" + FLAT_CLASS + "|\\((?:\\?:|(?!\\?))|[^\\\\\\[(])*+");

    private JavaPatterns() {}

    /** Throws {@link Unchecked} if it is no pattern. */
    static RegularExpression of(String source) {
        Pattern pattern;
        try {
            pattern = Pattern.compile(RegularExpressions.replaceLongformCharacterProperties(
                    RegularExpressions.replaceDollarAnchors(source)));
        } catch (PatternSyntaxException error) {
            throw PatternSyntax.invalid(source, error.getDescription());
        }
        return linear(source)
                .orElse(text -> pattern.matcher(new WatchedText(text)).find());
    }

    private static Optional<RegularExpression> linear(String source) {
        try {
            return PLAIN.matcher(source).matches() && !EcmaPattern.backtracks(source)
                    ? Optional.of(EcmaPattern.of(source, true))
                    : Optional.empty();
        } catch (Unchecked onlyJavaReadsIt) {
            return Optional.empty();
        }
    }
}
