package dev.slotrun.artifacts.internal.catalog;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.internal.catalog.Catalog.Found;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Document;
import dev.slotrun.artifacts.internal.model.Layout;
import dev.slotrun.artifacts.internal.model.Version;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;

/** Follows one document's refs down to its files. */
final class Resolver {
    private final Catalog catalog;
    private final Found top;
    private final List<StoredFile> files = new ArrayList<>();
    private final SortedMap<String, StoredFile> metadata = new TreeMap<>(PlainPaths.ORDER);
    private final List<Resolved.Member> members = new ArrayList<>();
    private boolean selfContained = true;

    Resolver(Catalog catalog, Found top) {
        this.catalog = catalog;
        this.top = top;
    }

    Resolved resolve() throws IOException {
        Layout layout = switch (top.document()) {
            case Document.File file -> new Layout.File(file.filename(), file.description(), add(filename(file), file));
            case Document.OneFile _, Document.Collection _ -> environment(top, false);
            case Document.Universe universe -> {
                List<Layout.Environment> environments = new ArrayList<>();
                for (ArtifactRef ref : universe.environments()) {
                    environments.add(environment(follow(top, ref), true));
                }
                environments.sort(Comparator.comparing(Layout.Environment::name, PlainPaths.ORDER));
                yield new Layout.Universe(environments, List.of(), metadata(universe));
            }
            case Document.FileSet set -> new Layout.FileSet(filesByPath(top, "", set.files()));
        };
        List<String> problems =
                PlainPaths.problems(files.stream().map(StoredFile::path).toList());
        if (!problems.isEmpty()) {
            throw malformed(problems.getFirst());
        }
        return new Resolved(top, layout, files, metadata, members, selfContained);
    }

    private Layout.Environment environment(Found found, boolean inUniverse) throws IOException {
        int first = files.size();
        Layout.Environment environment = switch (found.document()) {
            case Document.OneFile(var _, String name, ArtifactRef ref) -> {
                Document.File file = file(found, ref);
                SortedMap<String, Blob> blobs = new TreeMap<>(PlainPaths.ORDER);
                blobs.put(filename(file), add(prefix(name, inUniverse) + file.filename(), file));
                yield Layout.Environment.of(name, blobs, file.description());
            }
            case Document.Collection(var _, String name, var refs) ->
                Layout.Environment.of(name, filesByPath(found, prefix(name, inUniverse), refs), null);
            default -> throw malformed(found.document().ref() + " is not an environment");
        };
        members.add(new Resolved.Member(
                found.document().ref(),
                environment.name(),
                found.document() instanceof Document.OneFile,
                prefix(environment.name(), inUniverse),
                List.copyOf(files.subList(first, files.size()))));
        return environment;
    }

    private static String prefix(String name, boolean inUniverse) {
        return inUniverse ? name + "/" : "";
    }

    private SortedMap<String, Blob> filesByPath(Found from, String prefix, SortedMap<String, ArtifactRef> refs)
            throws IOException {
        SortedMap<String, Blob> blobs = new TreeMap<>(PlainPaths.ORDER);
        for (var entry : refs.entrySet()) {
            String path = entry.getKey();
            blobs.put(path, add(prefix.isEmpty() ? path : prefix + path, file(from, entry.getValue())));
        }
        return blobs;
    }

    private SortedMap<String, Layout.File> metadata(Document.Universe universe) throws IOException {
        SortedMap<String, Layout.File> layouts = new TreeMap<>(PlainPaths.ORDER);
        for (var entry : universe.metadata().entrySet()) {
            Document.File file = file(top, entry.getValue());
            String path = String.join("/", Layout.Universe.METADATA, entry.getKey(), filename(file));
            metadata.put(entry.getKey(), stored(path, file));
            layouts.put(entry.getKey(), new Layout.File(file.filename(), file.description(), file.blob()));
        }
        return layouts;
    }

    private Document.File file(Found from, ArtifactRef ref) throws IOException {
        if (follow(from, ref).document() instanceof Document.File file) {
            return file;
        }
        throw malformed(ref + " is not a file");
    }

    private Found follow(Found from, ArtifactRef ref) throws IOException {
        Optional<Document> part = ref.isPinned() ? from.version().find(ref) : Optional.empty();
        if (part.isPresent()) {
            return new Found(part.get(), from.version());
        }
        selfContained = false;
        return catalog.find(ref);
    }

    private String filename(Document.File file) {
        if (file.filename().contains("/")) {
            throw malformed("the filename " + PlainPaths.quote(file.filename()) + " holds a /");
        }
        return file.filename();
    }

    private Blob add(String path, Document.File file) {
        files.add(stored(path, file));
        return file.blob();
    }

    private StoredFile stored(String path, Document.File file) {
        return new StoredFile(catalog.holdings, top.document().ref(), path, file.contentType(), file.blob());
    }

    private ArtifactException malformed(String problem) {
        return Version.malformed(top.document().ref(), problem);
    }
}
