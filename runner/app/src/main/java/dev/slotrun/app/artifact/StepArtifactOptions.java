package dev.slotrun.app.artifact;

import dev.slotrun.Command;
import dev.slotrun.artifacts.ArtifactLimits;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.ArtifactRequest;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Attachment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The artifacts of {@code slotrun run}. */
public final class StepArtifactOptions {
    @Option(names = "--artifact", paramLabel = "ID[:VERSION]", description = "Load it, for artifact_path(ID).")
    private List<String> loads = new ArrayList<>();

    @Option(
            names = "--unpack-artifact",
            paramLabel = "ID[:VERSION]",
            description = "Load it with its one file, a zip or a JSON list of files, unpacked.")
    private List<String> unpacks = new ArrayList<>();

    @Option(
            names = "--collect-artifact",
            paramLabel = "ID=PATH",
            description = "Store a folder as ID's next version. PATH starts at STEP_OUTPUT_DIR.")
    private @Nullable String collect;

    @Mixin
    private ArtifactLimitOptions limits;

    /** Nothing if no artifact was asked for. */
    public Optional<Attachment> attach(Path stateDir, String user, Command.Builder command) {
        ArtifactLimits bounds = limits.limits();
        if (loads.isEmpty() && unpacks.isEmpty() && collect == null) {
            return Optional.empty();
        }
        var request = new ArtifactRequest(
                Stream.concat(loads.stream(), unpacks.stream())
                        .map(ArtifactRef::parse)
                        .toList(),
                collect(),
                unpacks.stream().map(ref -> ArtifactRef.parse(ref).id()).collect(Collectors.toSet()));
        return Optional.of(
                ArtifactStore.inStateFolder(stateDir, bounds).of(user).attach(request, null, command));
    }

    private ArtifactRequest.@Nullable Collect collect() {
        if (collect == null) {
            return null;
        }
        int equals = collect.indexOf('=');
        if (equals < 1) {
            throw new IllegalArgumentException("--collect-artifact " + collect + " is not like report=out");
        }
        return new ArtifactRequest.Collect(collect.substring(0, equals), collect.substring(equals + 1));
    }
}
