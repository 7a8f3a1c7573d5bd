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
import org.jspecify.annotations.Nullable;

/** One version of an artifact, with every ref followed. Immutable. */
public final class Resolved {
    public final Document document;
    public final Version version;
    public final Layout layout;
    public final SortedMap<String, StoredFile> files = new TreeMap<>(PlainPaths.ORDER);

    /** Whether its own version says all there is to know, so that equal bytes mean an equal artifact. */
    final boolean selfContained;

    private @Nullable FileTree tree;

    Resolved(Catalog.Found found, Layout layout, List<StoredFile> files, boolean selfContained) {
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

    public synchronized FileTree tree() {
        if (tree == null) {
            tree = new FileTree(files.values(), isOneFile());
        }
        return tree;
    }
}
