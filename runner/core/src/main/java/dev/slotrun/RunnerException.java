package dev.slotrun;

import org.jspecify.annotations.Nullable;

/** The runner refused or failed. A step's own failure is no exception: see {@link Outcome#exit()}. */
public final class RunnerException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final Reason reason;

    /** The message names the cause and the remedy. */
    public RunnerException(Reason reason, String message) {
        this(reason, message, null);
    }

    /** Keeps the underlying error too. */
    public RunnerException(Reason reason, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.reason = reason;
    }

    /** What to branch on. The message is for people, and may change. */
    public Reason reason() {
        return reason;
    }

    /** A stable code for each kind of refusal. Later releases may add more. */
    public enum Reason {
        /** Something in the command or the settings is malformed, missing or too large. */
        INVALID,
        /** The working folder lies outside the docs folder. */
        WORKING_DIRECTORY_OUTSIDE,
        /** The working folder is missing, or is a file. */
        WORKING_DIRECTORY_MISSING,
        /** A write path cannot be granted. */
        WRITE_PATH,
        /** The user has no slot. */
        NO_SLOT,
        /** The command is unguarded, and this runner runs only guarded ones. */
        GUARD_REQUIRED,
        /** The command asks for an engine that this runner was told not to use. */
        ENGINE_FORBIDDEN,
        /** This user's queue is full. */
        QUEUE_FULL,
        /** The host cannot give a protection, a limit or an engine that was asked for. */
        UNAVAILABLE,
        /** A granted path is closed to slots, and this host cannot lend it to one. */
        UNREACHABLE,
        /** Staging or launching failed, so the command never started. */
        START_FAILED,
        /** The launcher died while the command ran. The command is dead too, and may have done part of its work. */
        LOST,
        /** The runner is closed or closing. */
        CLOSED,
        /** The packages that the command asks for are badly stated, or cannot be installed. It never started. */
        PACKAGES,
        /** The copy that {@link Command.Builder#snapshotDatabase} asks for cannot be made. The command never started. */
        SNAPSHOT,
        /** Something that the runner needs, such as a package index, is away. The command never started; try again. */
        OUTAGE
    }
}
