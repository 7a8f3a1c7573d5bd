package dev.slotrun.relay.internal.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.re2j.Pattern;
import com.google.re2j.PatternSyntaxException;
import com.networknt.schema.regex.RegularExpression;
import java.util.function.Predicate;
import org.jcodings.specific.UTF8Encoding;
import org.joni.Matcher;
import org.joni.Option;
import org.joni.Regex;
import org.joni.Syntax;
import org.joni.WarnCallback;
import org.joni.exception.JOniException;

/**
 * A schema's pattern. RE2/J matches it in linear time and fixed memory. What only backtracking can do, such as a
 * lookahead, goes to Joni, which can be stopped, and whose stack is bounded through the length of the text.
 *
 * @param javaSets whether {@code .} and a space stand for the characters that they do in Java
 */
record EcmaPattern(String source, boolean javaSets) implements RegularExpression {
    private static final int MOST_STACK_ENTRIES = 1_000_000;
    private static final int ENTRY_BYTES = 48;

    /** Throws {@link Unchecked} if it is no pattern. */
    static EcmaPattern of(String source, boolean javaSets) {
        EcmaPattern pattern = new EcmaPattern(source, javaSets);
        var _ = pattern.compile();
        return pattern;
    }

    static boolean backtracks(String source) {
        try {
            return !PatternSyntax.translate(source, false).isLinear();
        } catch (Unchecked onlyNamedLikeAPattern) {
            return false;
        }
    }

    static long stackBytes(long textBytes) {
        return ENTRY_BYTES * Math.min(MOST_STACK_ENTRIES, 16 * textBytes);
    }

    @Override
    public boolean matches(String text) {
        return Evaluation.CURRENT.get().compiled(this).test(text);
    }

    Predicate<String> compile() {
        PatternSyntax.Translation translation = PatternSyntax.translate(source, javaSets);
        try {
            if (translation.isLinear()) {
                Pattern linear = Pattern.compile(translation.text(), Pattern.MULTILINE);
                // Linear time is still long for a large pattern on a large text.
                return text -> linear.matcher(new WatchedText(text)).find();
            }
            // The flag keeps \b to ASCII.
            byte[] bytes = ("(?a)" + translation.text()).getBytes(UTF_8);
            var regex = new Regex(
                    bytes, 0, bytes.length, Option.NONE, UTF8Encoding.INSTANCE, Syntax.RUBY, WarnCallback.NONE);
            return text -> search(regex, text, MOST_STACK_ENTRIES / translation.choices());
        } catch (PatternSyntaxException error) {
            throw PatternSyntax.invalid(source, error.getDescription());
        } catch (JOniException error) {
            throw PatternSyntax.invalid(source, String.valueOf(error.getMessage()));
        }
    }

    private boolean search(Regex regex, String text, long longest) {
        if (text.length() > longest) {
            throw new Unchecked(
                    "the pattern %.200s needs backtracking, so it takes %d characters at most, not %d; drop its lookarounds, backreferences and large counts"
                            .formatted(source, longest, text.length()));
        }
        Evaluation check = Evaluation.CURRENT.get();
        byte[] bytes = text.getBytes(UTF_8);
        Matcher matcher = regex.matcherNoRegion(bytes);
        try (var _ = check.stop.onCancel(matcher::interrupt)) {
            return matcher.searchInterruptible(0, bytes.length, Option.NONE) >= 0;
        } catch (InterruptedException stopped) {
            if (!check.stop.isCancelled()) {
                Thread.currentThread().interrupt();
            }
            throw new Unchecked("the check was stopped");
        }
    }
}
