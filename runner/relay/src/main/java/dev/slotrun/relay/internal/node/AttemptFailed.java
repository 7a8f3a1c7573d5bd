package dev.slotrun.relay.internal.node;

import dev.slotrun.relay.Failure;

/** Ends an attempt from wherever it goes wrong. The message is not masked yet; {@link NodeRunner} does that. */
final class AttemptFailed extends RuntimeException {
    private static final long serialVersionUID = 1L;

    final Failure.Kind kind;

    AttemptFailed(Failure.Kind kind, String message) {
        super(message, null, false, false);
        this.kind = kind;
    }

    static AttemptFailed interrupted() {
        return new AttemptFailed(Failure.Kind.INTERRUPTED, "it was stopped");
    }

    String reason() {
        return String.valueOf(getMessage());
    }
}
