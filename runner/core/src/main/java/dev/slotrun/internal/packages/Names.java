package dev.slotrun.internal.packages;

import java.util.Collection;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What the names of wheels, source distributions and {@code .dist-info} folders say. */
final class Names {
    private static final Pattern VERSIONED = Pattern.compile(
            "(\\w[\\w.-]*?)-(\\d[\\w.!+]*?)(?:-[^-]+(?:-[^-]+){2,3}\\.whl|\\.tar\\.gz|\\.zip|\\.dist-info)");

    private Names() {}

    /** As in PEP 503. */
    static String normal(String project) {
        return project.replaceAll("[-_.]+", "-").toLowerCase(Locale.ROOT);
    }

    /** The versions of each project among these names. */
    static Map<String, Set<String>> versions(Collection<String> names) {
        Map<String, Set<String>> versions = new TreeMap<>();
        for (String name : names) {
            Matcher parts = VERSIONED.matcher(name);
            if (parts.matches()) {
                versions.computeIfAbsent(normal(parts.group(1)), _ -> new TreeSet<>())
                        .add(parts.group(2));
            }
        }
        return versions;
    }
}
