package dev.slotrun.relay.spi;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.relay.internal.node.RunArtifacts;
import dev.slotrun.relay.internal.plan.Node;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Collects what {@link dev.slotrun.relay.Records#artifactNeeds} returns. */
public final class ArtifactNeeds {
    private final Map<ArtifactRef, String> needs = new LinkedHashMap<>();

    /** Whether any run of this Relay could need one. */
    public static boolean arise(Relay relay) {
        return relay.plan().nodes().stream()
                .flatMap(ArtifactNeeds::loadsOf)
                .findAny()
                .isPresent();
    }

    /**
     * Adds a run that has not completed.
     *
     * @param pins its {@link RunFolder#artifactsFile}, if it has one
     */
    public void add(String runId, boolean hasEnded, Relay relay, Set<String> finished, byte @Nullable [] pins)
            throws IOException {
        List<ArtifactRef> known = pins == null ? List.of() : RunArtifacts.versionsIn(pins, runId);
        String who = (hasEnded
                        ? "run %s, which can be resumed; resume it, or delete with force"
                        : "run %s, which is unfinished; wait for it, or stop it")
                .formatted(runId);
        relay.plan().nodes().stream()
                .filter(node -> !finished.contains(node.id()))
                .flatMap(ArtifactNeeds::loadsOf)
                .flatMap(load -> load.isPinned()
                                || known.stream().noneMatch(ref -> ref.id().equals(load.id()))
                        ? Stream.of(load)
                        : known.stream().filter(ref -> ref.id().equals(load.id())))
                .forEach(ref -> needs.putIfAbsent(ref, who));
    }

    public Map<ArtifactRef, String> all() {
        return needs;
    }

    private static Stream<ArtifactRef> loadsOf(Node node) {
        return switch (node) {
            case Node.Script script -> script.artifacts().loads().stream();
            case Node.Agent agent -> agent.tools().stream().flatMap(tool -> loadsOf(tool.script()));
            case Node.Branch _ -> Stream.empty();
        };
    }
}
