package dev.slotrun.app.artifact;

import dev.slotrun.app.cli.Values;
import dev.slotrun.artifacts.ArtifactLimits;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The limits on one version, for every command that can store one. */
public final class ArtifactLimitOptions {
    @Option(names = "--max-artifact-files", paramLabel = "N", description = "Files in an artifact. Default: 50000.")
    private @Nullable Integer files;

    @Option(names = "--max-artifact-size", paramLabel = "SIZE", description = "Their size together. Default: 8G.")
    private @Nullable String size;

    public ArtifactLimits limits() {
        return new ArtifactLimits(
                Objects.requireNonNullElse(files, ArtifactLimits.DEFAULT.files()),
                size == null ? ArtifactLimits.DEFAULT.bytes() : Values.bytes("--max-artifact-size", size));
    }
}
