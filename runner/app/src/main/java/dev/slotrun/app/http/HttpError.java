package dev.slotrun.app.http;

/** A refusal. If no route catches it, the caller gets its status, and its message as plain text. */
public final class HttpError extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final int status;

    public HttpError(int status, String message) {
        super(message, null, false, false);
        this.status = status;
    }

    public int status() {
        return status;
    }
}
