package dev.slotrun.tenants;

import org.jspecify.annotations.Nullable;

/** A refusal, or a failure of the tenants' store. The message names the cause and the remedy. */
public final class TenantException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final Reason reason;

    public TenantException(Reason reason, String message) {
        this(reason, message, null);
    }

    public TenantException(Reason reason, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.reason = reason;
    }

    public Reason reason() {
        return reason;
    }

    /** A stable code for each kind of refusal. */
    public enum Reason {
        INVALID,
        NOT_FOUND,
        TOO_LARGE,
        /** The user is being deleted. */
        LEAVING,
        /** A record is damaged, or the key of the secrets is missing or wrong. */
        UNREADABLE,
        /** The store does not answer. Later it may. */
        UNAVAILABLE
    }
}
