package dev.slotrun.models;

import java.time.Duration;

/** There is no reply to use. The message names the cause and the remedy, and holds no key. */
public final class ModelException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final Kind kind;
    private final Duration retryAfter;

    public enum Kind {
        /** The provider failed, and may do better later. */
        FAILED,
        /** The model's reply is of no use. It may do better if it is told why. */
        REJECTED,
        /** Nothing will change until someone changes a setting, the account or the prompt. */
        PERMANENT
    }

    public ModelException(Kind kind, String message) {
        this(kind, message, Duration.ZERO);
    }

    public ModelException(Kind kind, String message, Duration retryAfter) {
        super(message, null, false, false);
        this.kind = kind;
        this.retryAfter = retryAfter;
    }

    public Kind kind() {
        return kind;
    }

    /** How long the provider asked to be left alone, or zero. */
    public Duration retryAfter() {
        return retryAfter;
    }

    public String reason() {
        return String.valueOf(getMessage());
    }
}
