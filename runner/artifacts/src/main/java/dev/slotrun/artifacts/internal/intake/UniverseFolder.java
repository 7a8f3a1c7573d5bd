package dev.slotrun.artifacts.internal.intake;

import static dev.slotrun.artifacts.internal.model.Layout.Universe.METADATA;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Layout;
import dev.slotrun.staging.PlainPaths;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;

/** A universe's folder: {@code <environment_name>/<path>}, and {@code metadata/<key>/<file>}. A key may hold a slash. */
final class UniverseFolder {
    private UniverseFolder() {}

    static List<String> problems(Set<String> files, Set<String> folders, List<ArtifactRef> stored) {
        List<String> problems = new ArrayList<>();
        Set<String> filled = new HashSet<>();
        Set<String> keyFolders = new HashSet<>();
        for (String file : files) {
            String folder = PlainPaths.parent(file);
            if (folder.isEmpty()) {
                problems.add(PlainPaths.quote(file)
                        + " lies at the top of a universe; move it into a folder named after its environment");
            } else if (folder.equals(METADATA)) {
                problems.add(PlainPaths.quote(file) + " has no key; move it to metadata/<key>/, or rename the folder");
            } else if (isMetadata(file) && !keyFolders.add(folder)) {
                problems.add("%s is a second file of one metadata key; give it a folder of its own"
                        .formatted(PlainPaths.quote(file)));
            }
            while (!folder.isEmpty() && filled.add(folder)) {
                folder = PlainPaths.parent(folder);
            }
        }
        SortedSet<String> all = new TreeSet<>(folders);
        all.addAll(filled);
        all.remove(METADATA);
        for (String folder : all) {
            if (folder.equalsIgnoreCase(METADATA)) {
                problems.add(PlainPaths.quote(folder) + " is metadata in another case; rename it");
            } else if (!filled.contains(folder) && (!folder.contains("/") || isMetadata(folder))) {
                problems.add(PlainPaths.quote(folder) + " holds no file; add one, or remove the folder");
            }
        }
        if (problems.isEmpty() && stored.isEmpty() && files.stream().allMatch(UniverseFolder::isMetadata)) {
            problems.add("it holds metadata and no environment; add a folder named after one");
        }
        return problems;
    }

    /** For files that have no {@link #problems}. */
    static Layout.Universe layout(SortedMap<String, Blob> files, List<ArtifactRef> stored) {
        Map<String, SortedMap<String, Blob>> byName = new TreeMap<>(PlainPaths.ORDER);
        SortedMap<String, Layout.File> metadata = new TreeMap<>(PlainPaths.ORDER);
        files.forEach((path, blob) -> {
            int slash = path.indexOf('/');
            String below = path.substring(slash + 1);
            if (isMetadata(path)) {
                String filename = PlainPaths.name(below);
                metadata.put(PlainPaths.parent(below), new Layout.File(filename, filename, blob));
            } else {
                byName.computeIfAbsent(path.substring(0, slash), _ -> new TreeMap<>(PlainPaths.ORDER))
                        .put(below, blob);
            }
        });
        List<Layout.Environment> environments = byName.entrySet().stream()
                .map(environment -> Layout.Environment.of(environment.getKey(), environment.getValue(), null))
                .toList();
        return new Layout.Universe(environments, stored, metadata);
    }

    private static boolean isMetadata(String path) {
        return path.startsWith(METADATA + "/");
    }
}
