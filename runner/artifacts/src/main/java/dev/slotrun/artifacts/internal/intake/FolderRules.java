package dev.slotrun.artifacts.internal.intake;

import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.internal.catalog.Resolved;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Document;
import dev.slotrun.artifacts.internal.model.Ids;
import dev.slotrun.artifacts.internal.model.Layout;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.staging.PlainPaths;
import java.text.Normalizer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;

/** How a folder's files become an artifact, and whether an artifact's files would become the same one again. */
public final class FolderRules {
    private static final Set<String> SKIPPED =
            Set.of(Manifest.NAME, ".DS_Store", "Thumbs.db", "desktop.ini", "__pycache__");

    private FolderRules() {}

    static boolean isSkipped(String name) {
        return SKIPPED.contains(name);
    }

    static boolean liesInSkipped(String path) {
        return Arrays.stream(path.split("/", -1)).anyMatch(SKIPPED::contains);
    }

    static String key(String path) {
        return Normalizer.normalize(path, Normalizer.Form.NFC);
    }

    /** An environment that was given no name takes the last name of its id. */
    public static String defaultName(String id) {
        return PlainPaths.name(id);
    }

    /** Why files with these keys do not fit the manifest. */
    static List<String> problems(Manifest manifest, Set<String> keys) {
        List<String> problems = new ArrayList<>();
        if (keys.isEmpty() && manifest.environmentArtifacts().isEmpty()) {
            problems.add("it holds no files; an artifact needs at least one");
        } else if (manifest.type().equals(Document.UNIVERSE)) {
            keys.stream()
                    .filter(key -> !key.contains("/"))
                    .forEach(key -> problems.add(PlainPaths.quote(key)
                            + " lies at the top of a universe; move it into a folder named after its environment"));
        } else if (keys.size() > 1 && manifest.type().equals(Document.FILE)) {
            problems.add("%s: the type file takes one file, and there are %d; use the type environment"
                    .formatted(Manifest.NAME, keys.size()));
        } else if (keys.size() > 1 && manifest.description() != null) {
            problems.add("%s: description is for one file, and there are %d; remove it"
                    .formatted(Manifest.NAME, keys.size()));
        }
        return problems;
    }

    /** For files that have no {@link #problems}. */
    static Layout layout(String id, Manifest manifest, SortedMap<String, Blob> files) {
        if (manifest.type().equals(Document.UNIVERSE)) {
            return new Layout.Universe(environments(files), manifest.environmentArtifacts());
        }
        SortedMap<String, Blob> placed = files;
        if (files.size() == 1) {
            placed = new TreeMap<>(PlainPaths.ORDER);
            placed.put(PlainPaths.name(files.firstKey()), files.firstEntry().getValue());
        }
        String description = manifest.description();
        if (manifest.type().equals(Document.FILE)) {
            String filename = placed.firstKey();
            return new Layout.File(
                    filename,
                    description == null ? filename : description,
                    placed.firstEntry().getValue());
        }
        String name = manifest.environmentName();
        return Layout.Environment.of(name == null ? defaultName(id) : name, placed, description);
    }

    /** Imports the artifact's files in thought, and refuses unless the same thing would come back. */
    public static Manifest manifestThatRestores(Resolved artifact) {
        Manifest manifest = manifest(artifact);
        SortedMap<String, Blob> files = new TreeMap<>(PlainPaths.ORDER);
        List<String> problems = new ArrayList<>();
        artifact.files.forEach((path, file) -> {
            files.put(path, file.blob());
            if (liesInSkipped(path)) {
                problems.add("an import would skip " + PlainPaths.quote(path));
            } else if (!key(path).equals(path)) {
                problems.add("an import would rename " + PlainPaths.quote(path) + " to its NFC form");
            }
        });
        problems.addAll(problems(manifest, files.keySet()));
        if (problems.isEmpty() && !layout(artifact.ref().id(), manifest, files).equals(artifact.layout)) {
            problems.add(
                    artifact.layout instanceof Layout.Universe
                            ? "a universe's folder cannot keep a description, a name with / or a name used twice"
                            : "an import would move its only file, %s, out of its folder"
                                    .formatted(PlainPaths.quote(files.firstKey())));
        }
        if (!problems.isEmpty()) {
            throw Refusals.listing(
                    Reason.NOT_EXPORTABLE,
                    artifact.ref() + " would not import back as the same thing, so it can be exported as files only",
                    problems);
        }
        return manifest;
    }

    private static Manifest manifest(Resolved artifact) {
        // A part's id cannot be chosen, so whoever imports it names it anew.
        String id = Ids.isDerived(artifact.ref().id()) ? null : artifact.ref().id();
        return switch (artifact.layout) {
            case Layout.File file -> new Manifest(Document.FILE, id, null, file.description(), List.of());
            case Layout.Environment environment ->
                new Manifest(Document.ENVIRONMENT, id, environment.name(), environment.description(), List.of());
            case Layout.Universe _ -> new Manifest(Document.UNIVERSE, id, null, null, List.of());
        };
    }

    private static List<Layout.Environment> environments(SortedMap<String, Blob> files) {
        Map<String, SortedMap<String, Blob>> byName = new TreeMap<>(PlainPaths.ORDER);
        files.forEach((key, blob) -> {
            int slash = key.indexOf('/');
            byName.computeIfAbsent(key.substring(0, slash), _ -> new TreeMap<>(PlainPaths.ORDER))
                    .put(key.substring(slash + 1), blob);
        });
        return byName.entrySet().stream()
                .map(environment -> Layout.Environment.of(environment.getKey(), environment.getValue(), null))
                .toList();
    }
}
