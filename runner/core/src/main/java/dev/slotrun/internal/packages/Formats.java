package dev.slotrun.internal.packages;

import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/** {@code --only-binary} and {@code --no-binary}. In pip a later one undoes an earlier, where uv would apply both. */
final class Formats {
    private static final String ALL = ":all:";

    private final Set<String> wheelsOnly = new TreeSet<>();
    private final Set<String> built = new TreeSet<>();

    void add(String option, String projects) {
        Set<String> own = option.equals("--no-binary") ? built : wheelsOnly;
        Set<String> other = option.equals("--no-binary") ? wheelsOnly : built;
        for (String project : projects.split(",", -1)) {
            switch (project.strip()) {
                case ALL -> {
                    other.clear();
                    own.clear();
                    own.add(ALL);
                }
                case ":none:" -> own.clear();
                case "" -> {}
                default -> {
                    other.remove(Names.normal(project.strip()));
                    own.add(Names.normal(project.strip()));
                }
            }
        }
    }

    boolean insistOnBuilding() {
        return !built.isEmpty();
    }

    List<String> arguments() {
        return Stream.concat(arguments("--only-binary=", wheelsOnly), arguments("--no-binary=", built))
                .toList();
    }

    private static Stream<String> arguments(String option, Set<String> projects) {
        return (projects.contains(ALL) ? Stream.of(ALL) : projects.stream()).map(option::concat);
    }
}
