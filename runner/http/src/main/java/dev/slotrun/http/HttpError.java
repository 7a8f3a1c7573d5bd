package dev.slotrun.http;

import dev.slotrun.base.Budget;
import java.util.Objects;

/**
 * A refusal. If no route catches it, the caller gets it in the request's {@link ErrorShape}. It is unchecked, so that
 * no parser of a body takes it for malformed input.
 */
public final class HttpError extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final int status;
    private final String code;

    public HttpError(int status, String message) {
        this(status, "", message);
    }

    /** {@code code} is for a protocol that has finer reasons than a status. */
    public HttpError(int status, String code, String message) {
        super(message, null, false, false);
        this.status = status;
        this.code = code;
    }

    /** The same refusal, if the error is one that a client should hear of. Any other is thrown again. */
    public static HttpError of(RuntimeException error) {
        return switch (error) {
            case HttpError own -> own;
            case Budget.Exhausted memory ->
                new HttpError(memory.isTemporary() ? 429 : 413, String.valueOf(memory.getMessage()));
            default -> throw error;
        };
    }

    public int status() {
        return status;
    }

    public String code() {
        return code;
    }

    @Override
    public String getMessage() {
        return Objects.requireNonNull(super.getMessage());
    }
}
