package dev.slotrun.internal.packages;

import java.util.Arrays;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * PEP 440 specifiers, for an interpreter's version. As in pip and uv, a pre-release counts as its release.
 *
 * <p>This is not left to uv: a header with no dependencies must run where there is no uv, GraalPy included, and {@code
 * requires-python} is no part of an environment's key, so it is judged again at each step that finds one cached.
 */
final class PythonVersions {
    private static final String RELEASE = "\\d{1,9}(?:\\.\\d{1,9}){0,5}";
    private static final Pattern CLAUSE =
            Pattern.compile("(~=|===?|!=|<=?|>=?)\\s*v?(" + RELEASE + ")(?:(\\.\\*)|\\.?(?:a|b|rc|dev)\\d*)?");

    private PythonVersions() {}

    /** Throws {@link IllegalArgumentException} for malformed specifiers. */
    static boolean allows(String specifiers, String version) {
        int[] own = numbers(version.replaceFirst("[^\\d.].*", ""));
        boolean allowed = true;
        for (String clause : specifiers.split(",", -1)) {
            allowed &= clause.isBlank() || holds(clause.strip(), own);
        }
        return allowed;
    }

    private static boolean holds(String clause, int[] own) {
        Matcher parts = CLAUSE.matcher(clause);
        if (!parts.matches()) {
            throw new IllegalArgumentException(clause);
        }
        String operator = parts.group(1);
        int[] named = numbers(parts.group(2));
        boolean wildcard = parts.group(3) != null;
        if ((wildcard && !operator.matches("[=!]=")) || (operator.equals("~=") && named.length < 2)) {
            throw new IllegalArgumentException(clause);
        }
        int order = compare(own, named, wildcard ? named.length : Math.max(own.length, named.length));
        return switch (operator) {
            case "~=" -> order >= 0 && compare(own, named, named.length - 1) == 0;
            case "!=" -> order != 0;
            case "<" -> order < 0;
            case "<=" -> order <= 0;
            case ">" -> order > 0;
            case ">=" -> order >= 0;
            default -> order == 0;
        };
    }

    private static int compare(int[] left, int[] right, int places) {
        return Arrays.compare(Arrays.copyOf(left, places), Arrays.copyOf(right, places));
    }

    private static int[] numbers(String release) {
        return Arrays.stream(release.split("\\.", -1))
                .mapToInt(Integer::parseInt)
                .toArray();
    }
}
