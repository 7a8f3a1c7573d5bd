package dev.slotrun.app.artifact;

import dev.slotrun.app.cli.ExitCodes;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.Artifacts.Summary;
import dev.slotrun.artifacts.Attachment;
import dev.slotrun.base.JsonText;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** How the command line and the routes speak of artifacts. */
public final class Replies {
    private Replies() {}

    public static Map<String, Object> ref(ArtifactRef ref) {
        return JsonText.object("id", ref.id(), "version", ref.version());
    }

    /** Adds what a command loaded and what it stored, each only if there is any. */
    public static void putAttachment(Map<String, Object> reply, @Nullable Attachment artifacts) {
        if (artifacts != null) {
            if (!artifacts.loaded().isEmpty()) {
                reply.put(
                        "artifacts",
                        artifacts.loaded().stream().map(Replies::ref).toList());
            }
            artifacts.collected().ifPresent(ref -> reply.put("collected_artifact", ref(ref)));
        }
    }

    public static int status(ArtifactException refusal) {
        return switch (refusal.reason()) {
            case INVALID -> 400;
            case NOT_FOUND -> 404;
            case NOT_EXPORTABLE, IN_USE -> 409;
            case TOO_LARGE -> 413;
            case DAMAGED, IO -> 500;
            case NO_ROOM -> 503;
        };
    }

    public static int exitCode(ArtifactException refusal) {
        return status(refusal) < 500 ? ExitCodes.WRONG_CALL : ExitCodes.RUNNER_FAILED;
    }

    static Map<String, Object> deleted(List<ArtifactRef> versions) {
        return JsonText.object("deleted", versions.stream().map(Replies::ref).toList());
    }

    static Map<String, Object> list(List<Summary> artifacts) {
        return JsonText.object(
                "artifacts", artifacts.stream().map(Replies::summary).toList());
    }

    static Map<String, Object> summary(Summary artifact) {
        return JsonText.object(
                "id", artifact.id(),
                "version", artifact.version(),
                "type", artifact.type(),
                "files", artifact.files(),
                "size", artifact.size());
    }
}
