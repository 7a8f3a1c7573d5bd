package dev.slotrun.http;

import dev.slotrun.base.Budget;

/** A refusal. If no route catches it, the caller gets its status, and its message as plain text. */
public final class HttpError extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final int status;

    public HttpError(int status, String message) {
        super(message, null, false, false);
        this.status = status;
    }

    /** The same refusal, if the error is one that a client should hear of. Any other is thrown again. */
    public static HttpError of(RuntimeException error) {
        String message = String.valueOf(error.getMessage());
        return switch (error) {
            case HttpError own -> own;
            case Body.Refused body -> new HttpError(body.status(), message);
            case Budget.Exhausted memory -> new HttpError(memory.isTemporary() ? 429 : 413, message);
            default -> throw error;
        };
    }

    public int status() {
        return status;
    }
}
