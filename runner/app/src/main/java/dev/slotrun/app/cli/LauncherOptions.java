package dev.slotrun.app.cli;

import dev.slotrun.Runner;
import dev.slotrun.base.Posix;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Either a launcher's socket, or the settings for starting one. */
public final class LauncherOptions {
    @Option(names = "--launcher", paramLabel = "SOCKET", description = "Use a `slotrun launcher` that root started.")
    private @Nullable Path socket;

    @Option(names = "--python", paramLabel = "PATH", description = "The Python for steps. Default: python3 on PATH.")
    private @Nullable Path python;

    @Option(
            names = "--preload",
            paramLabel = "MODULE",
            split = ",",
            description = "Have this loaded for first runs too.")
    private List<String> preload = new ArrayList<>();

    @Option(
            names = "--warm-memory",
            paramLabel = "SIZE",
            description = "For all bases; 0 turns them off. Default: 1/8 of memory.")
    private @Nullable String warmMemory;

    @Option(names = "--group", paramLabel = "NAME|GID", description = "The slots' shared group. Default: 50000.")
    private @Nullable String group;

    @Option(names = "--uid-range", paramLabel = "A-B", description = "The slots' uids. Default: 50001-59999.")
    private @Nullable String uidRange;

    @Nullable
    Path socket() {
        return socket == null ? null : socket.toAbsolutePath();
    }

    boolean isOwn() {
        return socket == null;
    }

    public Runner.Builder apply(Runner.Builder runner) {
        if (warmMemory != null) {
            runner.warmMemory(Values.bytes("--warm-memory", warmMemory));
        }
        if (socket != null) {
            if (python != null || !preload.isEmpty() || group != null || uidRange != null) {
                throw new IllegalArgumentException(
                        "with --launcher, pass --python, --preload, --group and --uid-range to `slotrun launcher`");
            }
            return runner.launcher(socket);
        }
        if ((group != null || uidRange != null) && Posix.uid() != 0) {
            throw new IllegalArgumentException("--group and --uid-range need root; leave them out, or use --launcher");
        }
        preload.forEach(runner::preload);
        if (python != null) {
            runner.python(python);
        }
        if (group != null) {
            runner.group(gid(group));
        }
        if (uidRange != null) {
            Matcher range = Pattern.compile("([0-9]{1,9})-([0-9]{1,9})").matcher(uidRange);
            if (!range.matches()) {
                throw new IllegalArgumentException("--uid-range " + uidRange + " is not like 50001-59999");
            }
            runner.uidRange(Integer.parseInt(range.group(1)), Integer.parseInt(range.group(2)));
        }
        return runner;
    }

    private static int gid(String group) {
        return group.matches("[0-9]{1,9}")
                ? Integer.parseInt(group)
                : Posix.gidOf(group)
                        .orElseThrow(() -> new IllegalArgumentException(
                                "--group " + group + " is not a group of this host; make it, or pass a gid"));
    }
}
