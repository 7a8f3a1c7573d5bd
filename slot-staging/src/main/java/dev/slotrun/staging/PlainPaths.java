package dev.slotrun.staging;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** The rules for a path inside a file tree: plain names joined by {@code /}. Nothing is ever normalised. */
public final class PlainPaths {
    /** By code point, as Python and {@code LC_ALL=C sort} order names. Java's own order is by UTF-16 unit. */
    public static final Comparator<String> ORDER = PlainPaths::compare;

    private static final int MAX_NAME_BYTES = 255;
    /** Leaves room for the tree's own folder within the kernel's 4,096. */
    private static final int MAX_PATH_BYTES = 3072;

    /** How many names the longest path can have. */
    public static final int MAX_DEPTH = MAX_PATH_BYTES / 2;

    private PlainPaths() {}

    /** What is wrong with the path, as the end of a sentence about it. */
    public static Optional<String> problem(String path) {
        for (int at = 0; at < path.length(); ) {
            int point = path.codePointAt(at);
            if (point == '\\') {
                return Optional.of("holds a backslash; join names with /");
            }
            if (isUnprintable(point)) {
                return Optional.of("holds a control character or a broken one; rename it");
            }
            at += Character.charCount(point);
        }
        if (isLongerThan(path, MAX_PATH_BYTES)) {
            return Optional.of("is longer than " + MAX_PATH_BYTES + " bytes; shorten it");
        }
        for (String name : path.split("/", -1)) {
            if (name.isEmpty() || name.equals(".") || name.equals("..")) {
                return Optional.of("has an empty, '.' or '..' part; use plain names joined by /");
            }
            if (isLongerThan(name, MAX_NAME_BYTES)) {
                return Optional.of("has a name longer than " + MAX_NAME_BYTES + " bytes; shorten it");
            }
        }
        return Optional.empty();
    }

    /** A sentence for each path that is bad, is given twice, or is a file where another needs a folder. */
    public static List<String> problems(Collection<String> paths) {
        List<String> problems = new ArrayList<>();
        Set<String> files = new HashSet<>();
        Set<String> folders = new HashSet<>();
        List<String> legal = new ArrayList<>();
        for (String path : paths) {
            Optional<String> problem = problem(path);
            if (problem.isPresent()) {
                problems.add(quote(path) + " " + problem.get());
            } else if (files.add(path)) {
                legal.add(path);
            } else {
                problems.add(quote(path) + " is given twice; keep one");
            }
        }
        for (String path : legal) {
            for (String folder = parent(path); !folder.isEmpty() && folders.add(folder); folder = parent(folder)) {
                if (files.contains(folder)) {
                    problems.add("%s is a file, but %s needs it as a folder; rename one"
                            .formatted(quote(folder), quote(path)));
                }
            }
        }
        return problems;
    }

    /** The last name. */
    public static String name(String path) {
        return path.substring(path.lastIndexOf('/') + 1);
    }

    /** All but the last name, or the empty string. */
    public static String parent(String path) {
        return path.substring(0, Math.max(0, path.lastIndexOf('/')));
    }

    /** The text in quotes, safe to print on a terminal. */
    public static String quote(String text) {
        StringBuilder shown = new StringBuilder("'");
        text.codePoints().limit(300).forEach(point -> {
            if (isUnprintable(point)) {
                shown.append("\\u%04x".formatted(point));
            } else {
                shown.appendCodePoint(point);
            }
        });
        return shown.append(text.codePointCount(0, text.length()) > 300 ? "...'" : "'")
                .toString();
    }

    /** A control character, or half of a surrogate pair. */
    public static boolean isUnprintable(int point) {
        return Character.isISOControl(point) || (point >= Character.MIN_SURROGATE && point <= Character.MAX_SURROGATE);
    }

    private static boolean isLongerThan(String text, int bytes) {
        return text.length() * 3L > bytes && text.getBytes(UTF_8).length > bytes;
    }

    private static int compare(String left, String right) {
        int shared = Math.min(left.length(), right.length());
        for (int at = 0; at < shared; at++) {
            if (left.charAt(at) != right.charAt(at)) {
                return Integer.compare(left.codePointAt(at), right.codePointAt(at));
            }
        }
        return Integer.compare(left.length(), right.length());
    }
}
