package dev.slotrun.relay.internal.schema;

import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Restates an ECMA-262 pattern in the syntax that RE2/J and Joni share. It also takes what people bring from Python and
 * Java and ECMA-262 has no meaning for: inline flags, possessive repeats, {@code \A}, {@code \Z} and named groups.
 */
final class PatternSyntax {
    private static final int LONGEST_SOURCE = 20_000;
    private static final int LONGEST_TRANSLATION = 1 << 20;
    private static final int DEEPEST = 100;

    /** RE2/J writes out each counted repeat, and takes none over this. */
    private static final int LARGEST_LINEAR_COUNT = 1000;

    private static final int LARGEST_LINEAR_PROGRAM = 10_000;
    private static final long CEILING = 1L << 30;

    private static final Pattern REPEAT = Pattern.compile("(?:[*+?]|\\{(\\d{1,9})(?:(,)(\\d{1,9})?)?})([?+]?)");
    private static final Pattern GROUP =
            Pattern.compile("\\?(?:([=!>]|<[=!])|P?<([^>]+)>|([ims]*)(?:-([ims]+))?([:)]))");
    private static final Pattern REFERENCE = Pattern.compile("([1-9]\\d{0,3})|k<([^>]+)>");
    private static final Pattern HEX =
            Pattern.compile("[ux]\\{(\\p{XDigit}{1,6})}|u(\\p{XDigit}{4})|x(\\p{XDigit}{2})");
    private static final Pattern LOW_SURROGATE = Pattern.compile("\\\\u([dD][c-fC-F]\\p{XDigit}{2})");
    private static final Pattern PROPERTY = Pattern.compile("([pP])(?:\\{([\\w=]+)}|([A-Z]))");
    private static final Pattern CONTROL = Pattern.compile("c([a-zA-Z])");

    private final String source;
    private final boolean javaSets;
    private final StringBuilder out = new StringBuilder();
    private final Map<String, Integer> groupsByName = new HashMap<>();
    private int at;
    private int groups;
    private boolean linear = true;
    private boolean dotAll;
    private boolean multiline;

    /** {@code choices} bounds what backtracking has to remember for each character of a text. */
    record Translation(String text, boolean isLinear, long choices) {}

    private record Cost(long program, long choices) {
        static final Cost SINGLE = new Cost(1, 0);

        Cost plus(Cost other) {
            return new Cost(Math.min(CEILING, program + other.program), Math.min(CEILING, choices + other.choices));
        }
    }

    private PatternSyntax(String source, boolean javaSets) {
        this.source = source;
        this.javaSets = javaSets;
    }

    static Translation translate(String source, boolean javaSets) {
        if (source.length() > LONGEST_SOURCE) {
            throw invalid(source, "it is over %d characters, the limit".formatted(LONGEST_SOURCE));
        }
        var syntax = new PatternSyntax(source, javaSets);
        Cost cost = syntax.alternatives(0);
        if (syntax.at < source.length()) {
            throw invalid(source, "a ')' closes no group");
        }
        boolean linear = syntax.linear && cost.program() <= LARGEST_LINEAR_PROGRAM;
        return new Translation(syntax.out.toString(), linear, Math.max(1, cost.choices()));
    }

    static Unchecked invalid(String source, String reason) {
        return new Unchecked("the pattern %.200s is wrong: %s".formatted(source, reason));
    }

    private Cost alternatives(int depth) {
        Cost cost = Cost.SINGLE;
        while (at < source.length() && source.charAt(at) != ')') {
            if (take("|")) {
                out.append('|');
                cost = cost.plus(new Cost(1, 1));
            } else {
                cost = cost.plus(repeated(atom(depth)));
            }
            if (out.length() > LONGEST_TRANSLATION || depth > DEEPEST) {
                throw invalid(source, "it is too large or too deeply nested");
            }
        }
        return cost;
    }

    private Cost atom(int depth) {
        if (take(REPEAT) != null) {
            throw invalid(source, "there is nothing to repeat");
        }
        if (take("(")) {
            return group(depth);
        }
        if (take("[")) {
            characterClass();
        } else if (take(".")) {
            out.append((dotAll ? CodePoints.of() : lineEnds()).asClass(true));
        } else if (take("^")) {
            out.append(multiline ? "^" : "\\A");
        } else if (take("$")) {
            out.append(multiline ? "$" : "\\z");
        } else if (take("\\Z")) {
            out.append("\\z");
        } else if (take("\\A") || take("\\z") || take("\\b") || take("\\B")) {
            out.append(source, at - 2, at);
        } else if (!backreference()) {
            out.append(characters().asClass(false));
        }
        return Cost.SINGLE;
    }

    private Cost repeated(Cost atom) {
        Matcher repeat = take(REPEAT);
        if (repeat == null) {
            return atom;
        }
        linear &= !repeat.group(4).equals("+");
        if (repeat.group(1) == null) {
            out.append(repeat.group());
            return atom.plus(new Cost(2, 1));
        }
        int least = Integer.parseInt(repeat.group(1));
        String most = repeat.group(2) == null ? repeat.group(1) : repeat.group(3);
        int largest = most == null ? least : Integer.parseInt(most);
        if (largest < least) {
            throw invalid(source, "the counts in " + repeat.group() + " are out of order");
        }
        // Always with a comma, or Joni would read {2}? as an optional pair.
        out.append("{%d,%s}".formatted(least, most == null ? "" : largest));
        out.append(repeat.group(4).equals("?") ? "?" : "");
        linear &= largest <= LARGEST_LINEAR_COUNT;
        return new Cost((atom.program() + 1) * Math.max(1, largest), atom.choices() * Math.max(1, least))
                .plus(new Cost(1, 2));
    }

    private Cost group(int depth) {
        boolean wasDotAll = dotAll;
        boolean wasMultiline = multiline;
        Matcher kind = take(GROUP);
        if (kind == null || kind.group(2) != null) {
            groups++;
            groupsByName.put(kind == null ? "" : kind.group(2), groups);
            out.append('(');
        } else if (kind.group(1) != null) {
            linear = false;
            out.append('(').append(kind.group());
        } else {
            String on = kind.group(3);
            String off = kind.group(4) == null ? "" : kind.group(4);
            dotAll = (dotAll || on.contains("s")) && !off.contains("s");
            multiline = (multiline || on.contains("m")) && !off.contains("m");
            String flag = on.contains("i") ? "i" : off.contains("i") ? "-i" : "";
            if (kind.group(5).equals(")")) {
                out.append(flag.isEmpty() ? "" : "(?" + flag + ")");
                return Cost.SINGLE;
            }
            out.append("(?").append(flag).append(':');
        }
        Cost cost = alternatives(depth + 1);
        if (!take(")")) {
            throw invalid(source, "a group is not closed");
        }
        out.append(')');
        dotAll = wasDotAll;
        multiline = wasMultiline;
        return cost.plus(new Cost(2, 1));
    }

    /** One to a group that took no part matches the empty text. */
    private boolean backreference() {
        Matcher reference = REFERENCE.matcher(source).region(at + 1, source.length());
        if (source.charAt(at) != '\\' || !reference.lookingAt()) {
            return false;
        }
        Integer group =
                reference.group(1) == null ? groupsByName.get(reference.group(2)) : Integer.valueOf(reference.group(1));
        if (group == null) {
            throw invalid(source, "no earlier group is named " + reference.group(2));
        }
        at = reference.end();
        linear = false;
        out.append("(?(%d)\\k<%d>|)".formatted(group, group));
        return true;
    }

    private void characterClass() {
        boolean negated = take("^");
        CodePoints set = new CodePoints();
        while (!take("]")) {
            CodePoints first = characters();
            set.add(first);
            if (first.only() >= 0 && !source.startsWith("-]", at) && take("-")) {
                CodePoints last = characters();
                if (last.only() < 0) {
                    set.add('-', '-');
                    set.add(last);
                } else if (last.only() < first.only()) {
                    throw invalid(source, "a range is out of order");
                } else {
                    set.add(first.only(), last.only());
                }
            }
        }
        out.append(set.asClass(negated));
    }

    /** One character, or an escape that stands for several. */
    private CodePoints characters() {
        if (!take("\\")) {
            return one(nextCharacter());
        }
        Matcher hex = take(HEX);
        if (hex != null) {
            return one(codePoint(hex));
        }
        Matcher control = take(CONTROL);
        if (control != null) {
            return one(control.group(1).charAt(0) % 32);
        }
        Matcher property = take(PROPERTY);
        if (property != null) {
            CodePoints set = CodePoints.withProperty(property.group(property.group(2) == null ? 3 : 2))
                    .orElseThrow(() -> invalid(source, "Unicode has no \\" + property.group()));
            return property.group(1).equals("P") ? set.complement() : set;
        }
        return escaped(nextCharacter());
    }

    private CodePoints escaped(int letter) {
        return switch (letter) {
            case 'd' -> CodePoints.of('0', '9');
            case 'w' -> CodePoints.of('0', '9', 'A', 'Z', '_', '_', 'a', 'z');
            case 's' -> spaces();
            case 'D', 'W', 'S' -> escaped(Character.toLowerCase(letter)).complement();
            case '0', 'b', 't', 'n', 'v', 'f', 'r' -> one("\0\b\t\n\013\f\r".charAt("0btnvfr".indexOf(letter)));
            default -> {
                if (letter < 128 && Character.isLetterOrDigit(letter)) {
                    throw invalid(source, "\\%c is no escape".formatted(letter));
                }
                yield one(letter);
            }
        };
    }

    private CodePoints lineEnds() {
        CodePoints ends = CodePoints.of('\n', '\n', '\r', '\r', 0x2028, 0x2029);
        if (javaSets) {
            ends.add(0x85, 0x85);
        }
        return ends;
    }

    private CodePoints spaces() {
        CodePoints spaces = CodePoints.of('\t', '\r', ' ', ' ');
        if (!javaSets) {
            spaces.add(CodePoints.withProperty("Zs").orElseThrow());
            spaces.add(CodePoints.of(0x2028, 0x2029, 0xFEFF, 0xFEFF));
        }
        return spaces;
    }

    private int codePoint(Matcher hex) {
        String digits = hex.group(hex.group(1) != null ? 1 : hex.group(2) != null ? 2 : 3);
        int point = Integer.parseInt(digits, 16);
        if (point > Character.MAX_CODE_POINT) {
            throw invalid(source, "Unicode has no \\" + hex.group());
        }
        Matcher low = hex.group(2) != null && Character.isHighSurrogate((char) point) ? take(LOW_SURROGATE) : null;
        return low == null ? point : Character.toCodePoint((char) point, (char) Integer.parseInt(low.group(1), 16));
    }

    private int nextCharacter() {
        if (at == source.length()) {
            throw invalid(source, "it ends inside a class or an escape");
        }
        int point = source.codePointAt(at);
        at += Character.charCount(point);
        return point;
    }

    private static CodePoints one(int point) {
        return CodePoints.of(point, point);
    }

    private boolean take(String text) {
        boolean found = source.startsWith(text, at);
        at += found ? text.length() : 0;
        return found;
    }

    private @Nullable Matcher take(Pattern pattern) {
        Matcher matcher = pattern.matcher(source).region(at, source.length());
        if (!matcher.lookingAt()) {
            return null;
        }
        at = matcher.end();
        return matcher;
    }
}
