package dev.slotrun.models.internal.transport;

import java.time.Duration;

/** One request went wrong. The message may quote a key, so it is shown only through {@link Endpoint#shown}. */
public final class Setback extends RuntimeException {
    private static final long serialVersionUID = 1L;

    final Kind kind;
    final Duration retryAfter;
    private final String complaint;

    /** What went wrong, and how many requests may end so before the last is reported. */
    enum Kind {
        /** Overloaded or rate-limited. It costs nothing to ask until the deadline. */
        BUSY(Integer.MAX_VALUE),
        /** Enough for a server to restart, and soon over if the address is wrong. */
        UNREACHABLE(6),
        /** The reply had begun, so each try may be paid for. */
        BROKEN(3),
        UNREADABLE(1),
        REFUSED(1);

        final int tries;

        Kind(int tries) {
            this.tries = tries;
        }
    }

    Setback(Kind kind, String message) {
        this(kind, message, Duration.ZERO, "");
    }

    Setback(Kind kind, String message, Duration retryAfter, String complaint) {
        super(message, null, false, false);
        this.kind = kind;
        this.retryAfter = retryAfter;
        this.complaint = complaint;
    }

    public static Setback broken(String message) {
        return new Setback(Kind.BROKEN, message);
    }

    /** The server's whole answer if it found fault with the request's fields, and else empty. */
    public String complaint() {
        return complaint;
    }

    public String reason() {
        return String.valueOf(getMessage());
    }
}
