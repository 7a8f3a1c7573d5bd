package dev.slotrun.artifacts.internal.catalog;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.internal.model.Document;
import dev.slotrun.artifacts.internal.model.Layout;
import dev.slotrun.artifacts.internal.model.Version;
import dev.slotrun.staging.FileTree;
import dev.slotrun.staging.PlainPaths;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One version of an artifact, with every ref followed. Immutable. */
public final class Resolved {
    public final Document document;
    public final Version version;
    public final Layout layout;
    public final SortedMap<String, StoredFile> files = new TreeMap<>(PlainPaths.ORDER);

    /** A universe's metadata files by key. Each has the path that it has in the universe's folder. */
    public final SortedMap<String, StoredFile> metadata;

    /** The environments that it seeds: itself, those of a universe, or none. */
    public final List<Member> members;

    /** Whether its own version says all there is to know, so that equal bytes mean an equal artifact. */
    final boolean selfContained;

    private @Nullable FileTree tree;

    /**
     * One environment.
     *
     * @param prefix what its files' paths start with in a universe
     */
    public record Member(ArtifactRef ref, String name, boolean isOneFile, String prefix, List<StoredFile> files) {}

    Resolved(
            Catalog.Found found,
            Layout layout,
            List<StoredFile> files,
            SortedMap<String, StoredFile> metadata,
            List<Member> members,
            boolean selfContained) {
        this.metadata = metadata;
        this.members = members;
        this.document = found.document();
        this.version = found.version();
        this.layout = layout;
        this.selfContained = selfContained;
        files.forEach(file -> this.files.put(file.path(), file));
    }

    public ArtifactRef ref() {
        return document.ref();
    }

    public boolean isOneFile() {
        return document instanceof Document.File || document instanceof Document.OneFile;
    }

    /** All that its folder holds. */
    public List<StoredFile> filesAndMetadata() {
        return Stream.concat(files.values().stream(), metadata.values().stream())
                .toList();
    }

    public synchronized FileTree tree() {
        if (tree == null) {
            tree = new FileTree(files.values(), isOneFile());
        }
        return tree;
    }
}
