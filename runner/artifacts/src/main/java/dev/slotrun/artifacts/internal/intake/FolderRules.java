package dev.slotrun.artifacts.internal.intake;

import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.internal.catalog.Resolved;
import dev.slotrun.artifacts.internal.catalog.StoredFile;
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
import java.util.Objects;
import java.util.Optional;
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

    /** What macOS makes of a file's attributes in an archive, or on a disk that cannot hold them. */
    static boolean isFromFinder(String path) {
        return Arrays.stream(path.split("/", -1)).anyMatch(name -> name.equals("__MACOSX") || name.startsWith("._"));
    }

    /** Why a file of this name cannot be an artifact by itself. */
    public static Optional<String> problemOfLoneFile(String path) {
        return liesInSkipped(path) || isFromFinder(path)
                ? Optional.of("is one that a put skips; choose another")
                : PlainPaths.problem(path);
    }

    static String key(String path) {
        return Normalizer.normalize(path, Normalizer.Form.NFC);
    }

    /** An environment that was given no name takes the last name of its id. */
    public static String defaultName(String id) {
        return PlainPaths.name(id);
    }

    /** Why files and folders with these keys do not fit the manifest. */
    static List<String> problems(Manifest manifest, Set<String> keys, Set<String> folders) {
        List<String> problems = new ArrayList<>();
        if (manifest.file() != null && manifest.type().equals(Document.ENVIRONMENT)) {
            if (manifest.description() != null) {
                problems.add(Manifest.NAME + ": the file that file names has its own description; remove this one");
            }
            keys.forEach(key -> problems.add("%s lies beside an %s that names the one file; remove it, or the key file"
                    .formatted(PlainPaths.quote(key), Manifest.NAME)));
        } else if (keys.isEmpty() && manifest.environmentArtifacts().isEmpty()) {
            problems.add("it holds no files; an artifact needs at least one");
        } else if (manifest.type().equals(Document.UNIVERSE)) {
            problems.addAll(UniverseFolder.problems(keys, folders, manifest.environmentArtifacts()));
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
            return UniverseFolder.layout(files, manifest.environmentArtifacts());
        } else if (manifest.type().equals(Document.FILE_SET)) {
            return new Layout.FileSet(files);
        }
        String name = Objects.requireNonNullElse(manifest.environmentName(), defaultName(id));
        if (manifest.file() != null) {
            return new Layout.Wrapper(name, manifest.file());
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
        return Layout.Environment.of(name, placed, description);
    }

    /** Imports the artifact's files in thought, and refuses unless the same thing would come back. */
    public static Manifest manifestThatRestores(Resolved artifact) {
        Manifest manifest = manifest(artifact);
        SortedMap<String, Blob> files = new TreeMap<>(PlainPaths.ORDER);
        List<String> problems = new ArrayList<>();
        artifact.filesAndMetadata().forEach(file -> {
            String path = file.path();
            files.put(path, file.blob());
            if (liesInSkipped(path)) {
                problems.add("an import would skip " + PlainPaths.quote(path));
            } else if (!key(path).equals(path)) {
                problems.add("an import would rename " + PlainPaths.quote(path) + " to its NFC form");
            }
        });
        problems.addAll(PlainPaths.problems(
                artifact.filesAndMetadata().stream().map(StoredFile::path).toList()));
        problems.addAll(problems(manifest, files.keySet(), Set.of()));
        if (problems.isEmpty() && !layout(artifact.ref().id(), manifest, files).equals(artifact.layout)) {
            problems.add(
                    artifact.layout instanceof Layout.Universe
                            ? "a universe's folder cannot keep a description, a name with /, the name metadata or a name used twice"
                            : "an import would move its only file, %s, out of its folder"
                                    .formatted(PlainPaths.quote(files.firstKey())));
        }
        if (!problems.isEmpty()) {
            throw Refusals.listing(
                    Reason.NOT_EXPORTABLE,
                    artifact.ref() + " would not import back as the same thing, so it can be exported as files only",
                    problems);
        }
        return files.keySet().stream().anyMatch(FolderRules::isFromFinder) ? manifest.keepingMacFiles() : manifest;
    }

    private static Manifest manifest(Resolved artifact) {
        // A part's id cannot be chosen, so whoever imports it names it anew.
        String id = Ids.isDerived(artifact.ref().id()) ? null : artifact.ref().id();
        return switch (artifact.layout) {
            case Layout.File file -> new Manifest(Document.FILE, id, null, file.description());
            case Layout.Environment environment ->
                new Manifest(Document.ENVIRONMENT, id, environment.name(), environment.description());
            case Layout.Universe _ -> new Manifest(Document.UNIVERSE, id, null, null);
            case Layout.FileSet _ -> new Manifest(Document.FILE_SET, id, null, null);
            case Layout.Wrapper _ -> throw new AssertionError("once stored, it reads as an environment");
        };
    }
}
