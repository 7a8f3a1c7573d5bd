package dev.slotrun.artifacts;

import dev.slotrun.Json;
import dev.slotrun.staging.FileTree;
import dev.slotrun.staging.PlainPaths;
import java.util.Collections;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** One version of an artifact, with every ref followed. Immutable. Methods throw {@link ArtifactException}. */
public final class Artifact {
    final Layout layout;
    final Version version;

    /** Whether its own version says all there is to know, so that equal bytes mean an equal artifact. */
    final boolean selfContained;

    private final Document document;
    private final SortedMap<String, ArtifactFile> files;
    private @Nullable FileTree tree;

    Artifact(Catalog.Found found, Layout layout, List<ArtifactFile> files, boolean selfContained) {
        SortedMap<String, ArtifactFile> byPath = new TreeMap<>(PlainPaths.ORDER);
        files.forEach(file -> byPath.put(file.path(), file));
        this.document = found.document();
        this.version = found.version();
        this.layout = layout;
        this.files = Collections.unmodifiableSortedMap(byPath);
        this.selfContained = selfContained;
    }

    /** Always pinned. */
    public ArtifactRef ref() {
        return document.ref();
    }

    /** {@code environment}, {@code environment_universe} or {@code file}. */
    public String type() {
        return document.type();
    }

    /** The document as it is stored. */
    public Json document() {
        return version.text(ref().id());
    }

    /** The files by path, for every shape. A universe's paths start with the environment's name. */
    public SortedMap<String, ArtifactFile> files() {
        return files;
    }

    /** The file of a one-file artifact. Refuses a collection and a universe. */
    public ArtifactFile file() {
        if (!isOneFile()) {
            throw ArtifactException.invalid(
                    "%s holds files by path, not one file; call files() instead of file()".formatted(ref()));
        }
        return files.firstEntry().getValue();
    }

    /** The size of the files together, in bytes. */
    public long size() {
        return files.values().stream().mapToLong(ArtifactFile::size).sum();
    }

    /** The files with an {@code artifact.toml}. Refused unless they would import back as the same thing. */
    public Export export() {
        return new Export(this, FolderRules.manifestThatRestores(this).toToml());
    }

    /** The files alone, at their exact paths. Never refused, but an import may skip or move some. */
    public Export exportFilesOnly() {
        return new Export(this, null);
    }

    synchronized FileTree tree() {
        if (tree == null) {
            tree = new FileTree(files.values(), isOneFile());
        }
        return tree;
    }

    private boolean isOneFile() {
        return document instanceof Document.File || document instanceof Document.OneFile;
    }
}
