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
                yield new Layout.Universe(environments, List.of());
            }
        };
        List<String> problems =
                PlainPaths.problems(files.stream().map(StoredFile::path).toList());
        if (!problems.isEmpty()) {
            throw malformed(problems.getFirst());
        }
        return new Resolved(top, layout, files, selfContained);
    }

    private Layout.Environment environment(Found found, boolean inUniverse) throws IOException {
        SortedMap<String, Blob> blobs = new TreeMap<>(PlainPaths.ORDER);
        return switch (found.document()) {
            case Document.OneFile(var _, String name, ArtifactRef ref) -> {
                Document.File file = file(found, ref);
                blobs.put(filename(file), add((inUniverse ? name + "/" : "") + file.filename(), file));
                yield Layout.Environment.of(name, blobs, file.description());
            }
            case Document.Collection(var _, String name, var refs) -> {
                for (var entry : refs.entrySet()) {
                    String path = entry.getKey();
                    blobs.put(path, add(inUniverse ? name + "/" + path : path, file(found, entry.getValue())));
                }
                yield Layout.Environment.of(name, blobs, null);
            }
            default -> throw malformed(found.document().ref() + " is not an environment");
        };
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
        files.add(new StoredFile(catalog.holdings, top.document().ref(), path, file.contentType(), file.blob()));
        return file.blob();
    }

    private ArtifactException malformed(String problem) {
        return Version.malformed(top.document().ref(), problem);
    }
}
