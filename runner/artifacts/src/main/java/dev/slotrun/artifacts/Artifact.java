package dev.slotrun.artifacts;

import dev.slotrun.Json;
import dev.slotrun.artifacts.internal.catalog.Resolved;
import dev.slotrun.artifacts.internal.intake.FolderRules;
import dev.slotrun.artifacts.internal.model.Refusals;
import java.util.Collections;
import java.util.SortedMap;

/** One version of an artifact, with every ref followed. Immutable. Methods throw {@link ArtifactException}. */
public final class Artifact {
    final Resolved resolved;

    Artifact(Resolved resolved) {
        this.resolved = resolved;
    }

    /** Always pinned. */
    public ArtifactRef ref() {
        return resolved.ref();
    }

    /** {@code environment}, {@code environment_universe}, {@code file} or {@code file_artifact_universe}. */
    public String type() {
        return resolved.document.type();
    }

    /** The document as it is stored. */
    public Json document() {
        return resolved.version.text(ref().id());
    }

    /** The files by path, for every shape. A universe's paths start with the environment's name. */
    public SortedMap<String, ArtifactFile> files() {
        return Collections.unmodifiableSortedMap(resolved.files);
    }

    /** A universe's metadata files, by key. They are not among its {@link #files}. */
    public SortedMap<String, ArtifactFile> metadata() {
        return Collections.unmodifiableSortedMap(resolved.metadata);
    }

    /** The file of a one-file artifact. Refuses a collection and a universe. */
    public ArtifactFile file() {
        if (!resolved.isOneFile()) {
            throw Refusals.invalid(
                    "%s holds files by path, not one file; call files() instead of file()".formatted(ref()));
        }
        return resolved.files.firstEntry().getValue();
    }

    /** The size of the files together, in bytes. */
    public long size() {
        return resolved.files.values().stream().mapToLong(ArtifactFile::size).sum();
    }

    public Artifacts.Summary summary() {
        return new Artifacts.Summary(ref().id(), ref().version(), type(), resolved.files.size(), size());
    }

    /** The files and the metadata, with an {@code artifact.toml}. Refused unless they would import back as the same thing. */
    public Export export() {
        return new Export(
                ref(),
                resolved.filesAndMetadata(),
                FolderRules.manifestThatRestores(resolved).toToml());
    }

    /** The files alone, at their exact paths. Never refused, but an import may skip or move some. */
    public Export exportFilesOnly() {
        return new Export(ref(), resolved.files.values(), null);
    }
}
