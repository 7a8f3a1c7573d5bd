package dev.slotrun.e2b.internal.wire;

import dev.slotrun.http.HttpError;
import java.util.Map;

/** Refusals that carry a code beside their status. */
public final class Refusals {
    private Refusals() {}

    /** Takes Connect's codes, the agent's and the launcher's. */
    public static HttpError of(String code, String message) {
        int status = switch (code) {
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
        return new HttpError(status, code, message);
    }

    public static HttpError invalid(String message) {
        return of("invalid_argument", message);
    }

    public static HttpError notFound(String what) {
        return of("not_found", what + " was not found");
    }

    public static HttpError unsupported(String what) {
        return of("unimplemented", what + " is not supported by Slotrun; docs/e2b.md lists what is");
    }

    /** The clients know an ended or paused sandbox by this status. */
    public static HttpError gone() {
        return of("stopped", "The sandbox was not found");
    }

    public static Map<String, Object> forConnect(HttpError error) {
        String known = switch (error.status()) {
            case 400 -> error.code().equals("failed_precondition") ? error.code() : "invalid_argument";
            case 413, 429, 507 -> "resource_exhausted";
            case 415 -> "unimplemented";
            case 502 -> "unavailable";
            case 500 -> "internal";
            default -> error.code();
        };
        return Map.of("code", known, "message", error.getMessage());
    }
}
