package dev.slotrun.relay.internal.node;

import dev.slotrun.relay.Failure;
import java.time.Duration;

/** Ends an attempt from wherever it goes wrong. The message is not masked yet; {@link NodeRunner} does that. */
final class AttemptFailed extends RuntimeException {
    private static final long serialVersionUID = 1L;

    final Failure.Kind kind;
    final Duration retryAfter;

    AttemptFailed(Failure.Kind kind, String message) {
        this(kind, message, Duration.ZERO);
    }

    AttemptFailed(Failure.Kind kind, String message, Duration retryAfter) {
        super(message, null, false, false);
        this.kind = kind;
        this.retryAfter = retryAfter;
    }

    static AttemptFailed interrupted() {
        return new AttemptFailed(Failure.Kind.INTERRUPTED, "it was stopped");
    }

    String reason() {
        return String.valueOf(getMessage());
    }
}
