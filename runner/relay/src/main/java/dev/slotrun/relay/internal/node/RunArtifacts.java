package dev.slotrun.relay.internal.node;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.Cancellation;
import dev.slotrun.Command;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.ArtifactRequest;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Artifacts;
import dev.slotrun.artifacts.Attachment;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Durable;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.spi.Attempt;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * The artifact versions of one run, kept in its folder, so that neither a retry, a resume nor another run's work can
 * change what a node loads. A load without a version gets what a finished node of this run collected, or else the
 * version that was newest when the run first asked.
 */
public final class RunArtifacts {
    private static final int FORMAT = 1;
    public static final int LARGEST_FILE = 4 << 20;

    private final Artifacts artifacts;
    private final Attempt attempt;
    private final AttemptLog log;
    private final Path file;
    private final Map<String, ArtifactRef> pinnedById = new TreeMap<>();
    private final Map<String, ArtifactRef> collectedByNode = new TreeMap<>();

    @TrustedPaths(LOOKS)
    RunArtifacts(ArtifactStore store, Attempt attempt, AttemptLog log) throws IOException {
        this.artifacts = store.of(attempt.run().user());
        this.attempt = attempt;
        this.log = log;
        this.file = attempt.run().folder().artifactsFile();
        if (Files.exists(file, NOFOLLOW_LINKS)) {
            Map<String, Object> stored = parse(Descriptor.read(file, LARGEST_FILE), file.toString());
            read(stored, "pinned", pinnedById);
            read(stored, "collected", collectedByNode);
        }
    }

    /** All that a run has pinned or collected, from the content of its file. */
    public static List<ArtifactRef> versionsIn(byte[] content, String runId) throws IOException {
        Map<String, Object> stored = parse(content, "artifacts.json of run " + runId);
        List<ArtifactRef> all = new ArrayList<>();
        for (String key : List.of("pinned", "collected")) {
            Map<String, ArtifactRef> refs = new TreeMap<>();
            read(stored, key, refs);
            all.addAll(refs.values());
        }
        return all;
    }

    private static Map<String, Object> parse(byte[] content, String name) throws IOException {
        Map<String, Object> stored = JsonText.readObject(content);
        if (!(stored.get("format") instanceof Integer format) || format != FORMAT) {
            throw new IOException(name + " is in a format that this release cannot read");
        }
        return stored;
    }

    /** The pins are on disk before the command can start. */
    Attachment attach(Node.Script script, Command.Builder command, Cancellation cancellation) throws IOException {
        ArtifactRequest request = script.artifacts();
        int pinsBefore = pinnedById.size();
        List<ArtifactRef> loads = new ArrayList<>();
        for (ArtifactRef ref : request.loads()) {
            loads.add(ref.isPinned() ? ref : collectedEarlier(ref.id()).orElseGet(() -> pinNewest(ref)));
        }
        // A node that is cut off between collecting and being recorded runs again, and then finds its version.
        String token = attempt.run().folder().root().getFileName() + "/" + script.id();
        Attachment attachment = artifacts.attach(
                new ArtifactRequest(loads, request.collect(), request.unpacked()),
                null,
                command,
                token,
                new RoomForArtifact(script.policy().timeout(), log, cancellation));
        if (pinnedById.size() > pinsBefore) {
            save();
        }
        attachment.loaded().forEach(ref -> log.line("loading artifact " + ref));
        return attachment;
    }

    void recordCollected(Attachment attachment) throws IOException {
        Optional<ArtifactRef> collected = attachment.collected();
        if (collected.isPresent()) {
            collectedByNode.put(attempt.nodeId(), collected.get());
            save();
            log.line("collected artifact " + collected.get());
        }
    }

    /** Only a failing or a crowded disk may do better at the next attempt. */
    static AttemptFailed failure(ArtifactException refusal) {
        Failure.Kind kind = switch (refusal.reason()) {
            case IO -> Failure.Kind.FAILED;
            case NO_ROOM -> Failure.Kind.BUSY;
            default -> Failure.Kind.PERMANENT;
        };
        return new AttemptFailed(kind, String.valueOf(refusal.getMessage()));
    }

    /** A node that was cut off just after it had collected must not load its own output when it runs again. */
    private Optional<ArtifactRef> collectedEarlier(String id) {
        return collectedByNode.entrySet().stream()
                .filter(entry -> attempt.finished().contains(entry.getKey()))
                .map(Map.Entry::getValue)
                .filter(ref -> ref.id().equals(id))
                .max(Comparator.comparingInt(ArtifactRef::version));
    }

    private ArtifactRef pinNewest(ArtifactRef ref) {
        return pinnedById.computeIfAbsent(ref.id(), _ -> artifacts.get(ref).ref());
    }

    @TrustedPaths(HELD)
    private void save() throws IOException {
        try (Descriptor folder = Descriptor.openFolder(attempt.run().folder().root())) {
            Durable.replace(
                    folder.path().resolve(file.getFileName()),
                    JsonText.write(
                            JsonText.object("format", FORMAT, "pinned", pinnedById, "collected", collectedByNode)));
        }
    }

    private static void read(Map<String, Object> stored, String key, Map<String, ArtifactRef> into) {
        if (stored.get(key) instanceof Map<?, ?> refs) {
            refs.forEach((name, ref) -> into.put(name.toString(), ArtifactRef.parse(ref.toString())));
        }
    }
}
