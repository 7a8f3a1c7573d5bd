package dev.slotrun.internal;

import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * All that an engine needs to run one command. Nothing is left to decide.
 *
 * @param calls run in order, each only if the one before exits with 0
 * @param warm whether the calls are all of the configured Python, and may run in an interpreter that is loaded
 * @param links links that were followed to reach the grants, so that the same names work for the command
 */
public record SlotRequest(
        int uid,
        String name,
        List<Call> calls,
        boolean warm,
        Path cwd,
        Map<String, String> env,
        boolean guarded,
        boolean network,
        List<Grant> grants,
        Map<Path, Path> links) {

    public static final int VERSION = 1;

    /** A program, and its arguments from the name onwards. */
    public record Call(Path program, List<String> argv) {}

    public byte[] toJson() {
        return JsonText.write(JsonText.object(
                "version", VERSION,
                "uid", uid,
                "name", name,
                "calls", calls.stream().map(SlotRequest::toJson).toList(),
                "warm", warm,
                "cwd", cwd,
                "env", env,
                "guarded", guarded,
                "network", network,
                "grants", grants.stream().map(SlotRequest::toJson).toList(),
                "links", links));
    }

    private static Object toJson(Call call) {
        return JsonText.object("program", call.program(), "argv", call.argv());
    }

    private static Object toJson(Grant grant) {
        String access = grant.access().name().toLowerCase(Locale.ROOT);
        return JsonText.object("path", grant.path(), "access", access, "as_owner", grant.asOwner());
    }
}
