package dev.slotrun.artifacts.internal.model;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.base.Growth;
import dev.slotrun.base.IoErrors;
import java.io.IOException;
import java.util.List;
import java.util.stream.Collectors;

/** The commonest forms of {@link ArtifactException}. */
public final class Refusals {
    private static final int MAX_PROBLEMS_SHOWN = 100;

    private Refusals() {}

    public static ArtifactException invalid(String message) {
        return new ArtifactException(Reason.INVALID, message);
    }

    public static ArtifactException listing(Reason reason, String heading, List<String> problems) {
        if (problems.size() == 1) {
            return new ArtifactException(reason, heading + ": " + problems.getFirst());
        }
        String shown = problems.stream().limit(MAX_PROBLEMS_SHOWN).collect(Collectors.joining("\n  "));
        int more = problems.size() - MAX_PROBLEMS_SHOWN;
        return new ArtifactException(reason, heading + ":\n  " + shown + (more > 0 ? "\n  and " + more + " more" : ""));
    }

    public static ArtifactException io(String action, IOException cause) {
        return new ArtifactException(Reason.IO, "cannot " + action + ": " + IoErrors.describe(cause), cause);
    }

    public static ArtifactException noRoom(Growth.NoRoom refusal) {
        return new ArtifactException(Reason.NO_ROOM, "cannot store the artifact: " + refusal.getMessage(), refusal);
    }
}
