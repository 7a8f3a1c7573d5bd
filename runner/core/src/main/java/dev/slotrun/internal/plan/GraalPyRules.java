package dev.slotrun.internal.plan;

import dev.slotrun.Limits;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.internal.command.CommandSpec.Program;
import dev.slotrun.internal.command.PlainCall;
import dev.slotrun.internal.site.Caps;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.spi.PythonCall;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Refuses what the graalpy engine cannot do. */
public final class GraalPyRules {
    private static final String USE_CPYTHON = "use the engine auto or cold, which run CPython";

    private GraalPyRules() {}

    /** {@code runners} are the limits that the runner was told to hold every command to. */
    static void require(CommandSpec command, Limits runners, LauncherInfo info) {
        Limits limits = Caps.apply(runners, command.limits());
        requireUnset(limits.memoryMb(), "memory", "heap");
        requireUnset(limits.processes(), "processes", "threads");
        requireUnset(limits.cpus(), "cpus", "processors");
        requireUnset(limits.writeMb(), "writing", "files");
        if (command.network() != null && !command.network().hosts().isEmpty()) {
            throw new RunnerException(
                    Reason.UNAVAILABLE,
                    "the graalpy engine has no sockets, so it reaches no host; leave allow_hosts out, or "
                            + USE_CPYTHON);
        }
        if (command.program() instanceof Program.Shell shell) {
            calls(shell.text(), info);
        }
    }

    /** The words of each Python call in a command line. Refuses any other line. */
    public static List<List<String>> calls(String line, LauncherInfo info) {
        List<List<String>> calls = PlainCall.split(line).orElseThrow(() -> notPlain("this command needs a shell"));
        for (List<String> words : calls) {
            String program = words.getFirst();
            if (!info.isPython(program)) {
                throw notPlain("'%.80s' is not the runner's Python".formatted(program));
            }
            try {
                PythonCall.parse(words);
            } catch (IllegalArgumentException unsupported) {
                throw notPlain(String.valueOf(unsupported.getMessage()));
            }
        }
        return calls;
    }

    private static void requireUnset(@Nullable Number limit, String name, String shared) {
        if (limit != null) {
            throw new RunnerException(
                    Reason.UNAVAILABLE,
                    "the graalpy engine shares the JVM's %s, so it cannot enforce a limit on %s; leave it out, or %s"
                            .formatted(shared, name, USE_CPYTHON));
        }
    }

    private static RunnerException notPlain(String why) {
        return new RunnerException(
                Reason.INVALID,
                "the graalpy engine runs only plain Python calls, such as `python3 main.py`, and %s; %s"
                        .formatted(why, USE_CPYTHON));
    }
}
