package dev.slotrun.artifacts;

import org.jspecify.annotations.Nullable;

/** A refusal or a failure of the store. The message names the cause and the remedy. */
public final class ArtifactException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final Reason reason;

    public ArtifactException(Reason reason, String message) {
        this(reason, message, null);
    }

    public ArtifactException(Reason reason, String message, @Nullable Throwable cause) {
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
        /** There are more files or bytes than the limits or the user's quota allow. */
        TOO_LARGE,
        /** An export would not import back as the same thing. */
        NOT_EXPORTABLE,
        /** A stored document is malformed, or content no longer matches its digest. */
        DAMAGED,
        /** Reading or writing failed. */
        IO,
        /** The disk is nearly full. Nothing was stored; try again once it has room. */
        NO_ROOM,
        /** A run or another version needs what was to be deleted. */
        IN_USE
    }
}
