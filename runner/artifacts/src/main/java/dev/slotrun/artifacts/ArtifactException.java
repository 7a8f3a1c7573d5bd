package dev.slotrun.artifacts;

import dev.slotrun.base.Growth;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A refusal or a failure of the store. The message names the cause and the remedy. */
public final class ArtifactException extends RuntimeException {
    private static final long serialVersionUID = 1L;
    private static final int MAX_PROBLEMS_SHOWN = 100;

    private final Reason reason;

    ArtifactException(Reason reason, String message) {
        this(reason, message, null);
    }

    ArtifactException(Reason reason, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.reason = reason;
    }

    public Reason reason() {
        return reason;
    }

    /** A stable code for each kind of refusal. Later releases may add more. */
    public enum Reason {
        /** An id, a path, a folder or an archive is malformed. */
        INVALID,
        /** There is no such id or version. */
        NOT_FOUND,
        /** There are more files or bytes than the limits allow. */
        TOO_LARGE,
        /** An export would not import back as the same thing. */
        NOT_EXPORTABLE,
        /** A stored document is malformed, or content no longer matches its digest. */
        DAMAGED,
        /** Reading or writing failed. */
        IO,
        /** The disk is nearly full. Nothing was stored; try again once it has room. */
        NO_ROOM
    }

    static ArtifactException invalid(String message) {
        return new ArtifactException(Reason.INVALID, message);
    }

    static ArtifactException listing(Reason reason, String heading, List<String> problems) {
        if (problems.size() == 1) {
            return new ArtifactException(reason, heading + ": " + problems.getFirst());
        }
        String shown = problems.stream().limit(MAX_PROBLEMS_SHOWN).collect(Collectors.joining("\n  "));
        int more = problems.size() - MAX_PROBLEMS_SHOWN;
        return new ArtifactException(reason, heading + ":\n  " + shown + (more > 0 ? "\n  and " + more + " more" : ""));
    }

    static ArtifactException io(String action, IOException cause) {
        return new ArtifactException(Reason.IO, "cannot " + action + ": " + describe(cause), cause);
    }

    static ArtifactException noRoom(Growth.NoRoom refusal) {
        return new ArtifactException(Reason.NO_ROOM, "cannot store the artifact: " + refusal.getMessage(), refusal);
    }

    /** The JDK's most common file errors carry only a path. */
    static String describe(IOException failure) {
        return switch (failure) {
            case AccessDeniedException _ -> failure.getMessage() + ": permission denied";
            case NoSuchFileException _ -> failure.getMessage() + ": no such file or folder";
            case FileAlreadyExistsException _, NotDirectoryException _ ->
                failure.getMessage() + ": a file is in the way";
            default -> failure.getMessage() == null ? failure.getClass().getSimpleName() : failure.getMessage();
        };
    }
}
