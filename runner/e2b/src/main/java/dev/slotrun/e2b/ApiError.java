package dev.slotrun.e2b;

import dev.slotrun.base.Budget;
import dev.slotrun.http.Body;
import java.util.Map;
import java.util.Objects;

/** A refusal, with its HTTP status and its code in the Connect protocol. */
final class ApiError extends RuntimeException {
    private static final long serialVersionUID = 1L;

    final int status;
    final String code;

    /** Takes Connect's codes, the agent's and the launcher's. */
    ApiError(String code, String message) {
        super(message, null, false, false);
        this.code = code;
        this.status = switch (code) {
            case "invalid_argument", "invalid", "failed_precondition" -> 400;
            case "unauthenticated" -> 401;
            case "permission_denied" -> 403;
            case "not_found", "missing" -> 404;
            case "already_exists", "conflict" -> 409;
            case "too_large" -> 413;
            case "unsupported_type" -> 415;
            case "bad_range" -> 416;
            case "resource_exhausted" -> 429;
            case "unimplemented" -> 501;
            case "stopped", "port_closed" -> 502;
            case "unavailable" -> 503;
            case "deadline_exceeded" -> 504;
            case "disk_full", "full" -> 507;
            default -> 500;
        };
    }

    /** For a body that is refused, or memory that is short. */
    static ApiError of(RuntimeException refusal) {
        String code = switch (refusal) {
            case Body.Refused body when body.status() == 400 -> "invalid_argument";
            case Budget.Exhausted memory when memory.isTemporary() -> "resource_exhausted";
            default -> "too_large";
        };
        return new ApiError(code, String.valueOf(refusal.getMessage()));
    }

    static ApiError invalid(String message) {
        return new ApiError("invalid_argument", message);
    }

    static ApiError notFound(String what) {
        return new ApiError("not_found", what + " was not found");
    }

    static ApiError unsupported(String what) {
        return new ApiError("unimplemented", what + " is not supported by Slotrun; docs/e2b.md lists what is");
    }

    /** The clients know an ended or paused sandbox by this status. */
    static ApiError gone() {
        return new ApiError("stopped", "The sandbox was not found");
    }

    String text() {
        return Objects.toString(getMessage(), code);
    }

    Map<String, Object> forConnect() {
        String known = switch (status) {
            case 400 -> code.equals("failed_precondition") ? code : "invalid_argument";
            case 413, 507 -> "resource_exhausted";
            case 415 -> "unimplemented";
            case 502 -> "unavailable";
            case 500 -> "internal";
            default -> code;
        };
        return Map.of("code", known, "message", text());
    }
}
