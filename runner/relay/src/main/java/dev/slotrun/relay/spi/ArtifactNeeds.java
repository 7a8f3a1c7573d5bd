package dev.slotrun.relay.spi;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.relay.RunVersions;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Collects what {@link dev.slotrun.relay.Records#artifactNeeds} returns. */
public final class ArtifactNeeds {
    private final Map<ArtifactRef, String> needs = new LinkedHashMap<>();

    /** Adds a run that has not completed. */
    public void add(String runId, boolean hasEnded, Relay relay, Set<String> finished, RunVersions versions) {
        List<ArtifactRef> known = Stream.concat(
                        versions.pinned().values().stream(), versions.collected().values().stream())
                .toList();
        String who = (hasEnded
                        ? "run %s, which can be resumed; resume it, or delete with force"
                        : "run %s, which is unfinished; wait for it, or stop it")
                .formatted(runId);
        relay.plan().nodes().stream()
                .filter(node -> !finished.contains(node.id()))
                .flatMap(node -> node.scripts().stream())
                .flatMap(script -> versions.addedTo(script.artifacts()).loads().stream())
                .flatMap(load -> load.isPinned()
                                || known.stream().noneMatch(ref -> ref.id().equals(load.id()))
                        ? Stream.of(load)
                        : known.stream().filter(ref -> ref.id().equals(load.id())))
                .forEach(ref -> needs.putIfAbsent(ref, who));
    }

    public Map<ArtifactRef, String> all() {
        return needs;
    }
}
