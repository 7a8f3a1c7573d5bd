package dev.slotrun.spi;

import dev.slotrun.Limits;
import dev.slotrun.base.JsonText;
import dev.slotrun.egress.Egress;
import dev.slotrun.egress.Network;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * All that an engine needs to run one command. Nothing is left to decide.
 *
 * @param user who is charged for its writes; without slots, all users have one uid
 * @param calls run in order, each only if the one before exits with 0
 * @param warmth null unless the calls are all of the configured Python, and may start from a base
 * @param links links that were followed to reach the grants, so that the same names work for the command
 * @param blocks the command is ended if one of these changes
 * @param ownFolder a folder of the shared group, which the slot owns while the command runs
 * @param stdin null if it is empty
 */
public record SlotRequest(
        int uid,
        String name,
        String user,
        List<Call> calls,
        @Nullable Warmth warmth,
        Path cwd,
        Map<String, String> env,
        boolean guarded,
        Network network,
        List<Grant> grants,
        Map<Path, Path> links,
        List<Block> blocks,
        @Nullable Path ownFolder,
        boolean joinsStreams,
        @Nullable InputStream stdin) {

    public static final int VERSION = 1;

    /** A program, and its arguments from the name onwards. */
    public record Call(Path program, List<String> argv) {}

    /** A path that must stay the file that it is, or stay missing. One that is {@code removable} may also go. */
    public record Block(Path path, boolean missing, boolean removable) {}

    /** Every limit is set. {@code base} is empty for a command that runs cold. */
    public Map<String, Object> toMessage(Limits limits, String base) {
        Map<String, Object> message = JsonText.object(
                "version",
                VERSION,
                "kind",
                "run",
                "uid",
                uid,
                "name",
                name,
                "user",
                user,
                "calls",
                calls.stream().map(SlotRequest::toJson).toList(),
                "base",
                base,
                "limits",
                toJson(limits),
                "cwd",
                cwd,
                "env",
                env,
                "guarded",
                guarded,
                "network",
                switch (network.kind()) {
                    case NONE -> "none";
                    case LISTED, PUBLIC -> "gated";
                    case HOST -> "host";
                },
                "reach",
                network.kind() == Network.Kind.LISTED ? Egress.toMessage(network.hosts()) : Map.of(),
                "grants",
                grants.stream().map(SlotRequest::toJson).toList(),
                "links",
                links,
                "blocks",
                blocks.stream().map(SlotRequest::toJson).toList(),
                "own_folder",
                Objects.toString(ownFolder, ""),
                "write_mb",
                Objects.requireNonNull(limits.writeMb()),
                "joins_streams",
                joinsStreams);
        if (stdin != null) {
            message.put("has_stdin", true);
        }
        return message;
    }

    private static Object toJson(Limits limits) {
        return JsonText.object(
                "memory_mb", Objects.requireNonNull(limits.memoryMb()),
                "processes", Objects.requireNonNull(limits.processes()),
                "cpu_percent", (int) Math.round(100 * Objects.requireNonNull(limits.cpus())),
                "tmp_mb", Objects.requireNonNull(limits.tmpMb()));
    }

    private static Object toJson(Block block) {
        return JsonText.object("path", block.path(), "missing", block.missing(), "removable", block.removable());
    }

    private static Object toJson(Call call) {
        return JsonText.object("program", call.program(), "argv", call.argv());
    }

    private static Object toJson(Grant grant) {
        String access = grant.access().name().toLowerCase(Locale.ROOT);
        return JsonText.object("path", grant.path(), "access", access, "as_owner", grant.asOwner());
    }
}
