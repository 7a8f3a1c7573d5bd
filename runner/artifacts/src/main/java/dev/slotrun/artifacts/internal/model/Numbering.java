package dev.slotrun.artifacts.internal.model;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.staging.PlainPaths;
import java.net.URLConnection;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Function;

/** Turns a layout into documents. A part keeps its version while it is unchanged, and never reuses one otherwise. */
public final class Numbering {
    private static final int MAX_RETIRED = 1000;

    private final Map<String, Document> previous = new HashMap<>();
    private final Retired retired;
    private final Map<String, Document> parts = new LinkedHashMap<>();

    /**
     * The last versions of parts that an artifact had and dropped, oldest first, in case they return.
     *
     * @param floor no part that has been forgotten had a higher version. Forgetting keeps a step that writes new names
     *     on every run from making each version larger than the last.
     */
    public record Retired(Map<String, Integer> versions, int floor) {
        public static final Retired NONE = new Retired(Map.of(), 0);
    }

    public Numbering(Iterable<Document> previousDocuments, Retired retired) {
        previousDocuments.forEach(document -> previous.put(document.ref().id(), document));
        this.retired = retired;
    }

    /** The artifact's own document. Its parts are remembered for {@link #parts}. */
    public Document describe(ArtifactRef ref, Layout layout) {
        return switch (layout) {
            case Layout.File file -> file(ref, file);
            case Layout.Environment environment ->
                environment(ref.id(), environment).apply(ref);
            case Layout.Universe universe -> {
                List<ArtifactRef> environments = new ArrayList<>();
                for (Layout.Environment environment : universe.environments()) {
                    String id = Ids.ofEnvironment(ref.id(), environment.name());
                    environments.add(part(id, environment(id, environment)));
                }
                environments.addAll(universe.stored());
                SortedMap<String, ArtifactRef> metadata = new TreeMap<>(PlainPaths.ORDER);
                universe.metadata()
                        .forEach((key, file) ->
                                metadata.put(key, part(Ids.ofMetadata(ref.id(), key), own -> file(own, file))));
                yield new Document.Universe(ref, environments, metadata);
            }
            case Layout.FileSet set -> new Document.FileSet(ref, filesByPath(ref.id(), set.files()));
            case Layout.Wrapper wrapper -> new Document.OneFile(ref, wrapper.name(), wrapper.file());
        };
    }

    public List<Document> parts() {
        return List.copyOf(parts.values());
    }

    public Retired retired(String ownId) {
        LinkedHashMap<String, Integer> versions = new LinkedHashMap<>(retired.versions());
        new TreeMap<>(previous)
                .forEach((id, part) -> versions.put(id, part.ref().version()));
        versions.keySet().removeIf(id -> id.equals(ownId) || parts.containsKey(id));
        int floor = retired.floor();
        while (versions.size() > MAX_RETIRED) {
            floor = Math.max(floor, versions.pollFirstEntry().getValue());
        }
        return new Retired(versions, floor);
    }

    private Function<ArtifactRef, Document> environment(String id, Layout.Environment environment) {
        SortedMap<String, Blob> files = environment.files();
        if (environment.description() != null) {
            var lone = new Layout.File(
                    files.firstKey(),
                    environment.description(),
                    files.firstEntry().getValue());
            ArtifactRef file = part(Ids.ofLoneFile(id), ref -> file(ref, lone));
            return ref -> new Document.OneFile(ref, environment.name(), file);
        }
        SortedMap<String, ArtifactRef> refs = filesByPath(id, files);
        return ref -> new Document.Collection(ref, environment.name(), refs);
    }

    private SortedMap<String, ArtifactRef> filesByPath(String id, SortedMap<String, Blob> files) {
        SortedMap<String, ArtifactRef> refs = new TreeMap<>(PlainPaths.ORDER);
        files.forEach((path, blob) -> {
            var file = new Layout.File(PlainPaths.name(path), PlainPaths.name(path), blob);
            refs.put(path, part(Ids.ofCollectionFile(id, path), ref -> file(ref, file)));
        });
        return refs;
    }

    private ArtifactRef part(String id, Function<ArtifactRef, Document> describe) {
        Document before = previous.get(id);
        Document now = before == null ? null : describe.apply(before.ref());
        if (now == null || !now.equals(before)) {
            int last =
                    before != null ? before.ref().version() : retired.versions().getOrDefault(id, retired.floor());
            now = describe.apply(new ArtifactRef(id, last + 1));
        }
        if (parts.put(id, now) != null) {
            throw Refusals.invalid("two of the files would get the id " + id + "; rename one");
        }
        return now.ref();
    }

    private static Document file(ArtifactRef ref, Layout.File file) {
        return new Document.File(ref, file.description(), file.filename(), contentType(file.filename()), file.blob());
    }

    /** The JDK's own table, so that the answer does not depend on the host. It would cut a whole name at # or ?. */
    public static String contentType(String filename) {
        int dot = filename.lastIndexOf('.');
        String extension = dot <= 0 ? "" : filename.substring(dot);
        String type = extension.chars().skip(1).allMatch(Character::isLetterOrDigit) && !extension.isEmpty()
                ? URLConnection.guessContentTypeFromName("file" + extension)
                : null;
        return Objects.requireNonNullElse(type, "application/octet-stream");
    }
}
