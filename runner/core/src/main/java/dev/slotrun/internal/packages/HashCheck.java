package dev.slotrun.internal.packages;

import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * In pip, one hash asks for a pin and a hash on everything. uv has to be told, and then also refuses a loose constraint,
 * or a header that names what the file pins. So it checks the other lines in a dry run, and then installs all.
 */
final class HashCheck {
    static final Pattern HASH = Pattern.compile("\\s--hash[=\\s]\\s*+\\w++:\\p{XDigit}++");

    /** Extras or a URL would bring more than the pin does. */
    private static final Pattern PROJECT = Pattern.compile("[\\w.-]++(?!\\s*+[\\[@/:+])");

    private static final Pattern NAME = Pattern.compile("[\\w.-]++");

    private HashCheck() {}

    static List<String> hashed(Collection<String> lines) {
        return lines.stream().filter(HASH.asPredicate()).toList();
    }

    static List<String> toCheck(Collection<String> packages) {
        Set<String> pinned = hashed(packages).stream()
                .map(line -> name(NAME, line))
                .filter(name -> !name.isEmpty())
                .collect(Collectors.toSet());
        return packages.stream()
                .filter(line -> HASH.matcher(line).find() || !pinned.contains(name(PROJECT, line)))
                .toList();
    }

    private static String name(Pattern start, String line) {
        Matcher name = start.matcher(line);
        return name.lookingAt() ? Names.normal(name.group()) : "";
    }
}
