package dev.slotrun;

import com.sun.security.auth.module.UnixSystem;
import dev.slotrun.Command.Program;
import dev.slotrun.PathResolver.Resolved;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.IoErrors;
import dev.slotrun.internal.PlainCall;
import dev.slotrun.internal.launcher.Launcher;
import dev.slotrun.internal.launcher.LauncherSettings;
import dev.slotrun.spi.Backend;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.spi.PythonCall;
import dev.slotrun.staging.DiskArea;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.ServiceLoader;
import org.jspecify.annotations.Nullable;

/** Finds the graalpy engine, says whom its steps act as, and refuses what it cannot do. */
final class Embedded {
    private static final Path SELF = Path.of("/proc/self");
    private static final boolean LINUX = "Linux".equals(System.getProperty("os.name")) && Files.exists(SELF);
    private static final String USE_CPYTHON = "use the engine auto or cold, which run CPython";

    private Embedded() {}

    /** {@code peer} is the runner's site for CPython, if it has slots to share. */
    static Site open(Runner.Settings settings, @Nullable Site peer) {
        Backend.Provider provider = ServiceLoader.load(Backend.Provider.class, Embedded.class.getClassLoader())
                .findFirst()
                .orElseThrow(() -> new RunnerException(
                        Reason.UNAVAILABLE,
                        "the graalpy engine is not installed; add dev.slotrun:slotrun-graalpy to the class path"));
        try {
            int uid = ownUid();
            LauncherInfo info = describe(settings.launcher(), uid, peer == null ? null : peer.info());
            // The engine's own run area is the heap, which large artifacts must stay out of.
            DiskArea disk = uid < 0 ? null : DiskArea.unclaimed(uid).orElse(null);
            List<Path> hidden = privatePaths(settings, uid, peer);
            Optional.ofNullable(disk).map(DiskArea::base).ifPresent(hidden::add);
            Backend backend = provider.open(info, hidden);
            try {
                return new Site(settings, backend, peer == null ? slots(settings, info, uid) : peer.slots(), disk);
            } catch (RuntimeException error) {
                backend.close();
                throw error;
            }
        } catch (IOException error) {
            throw new RunnerException(Reason.UNAVAILABLE, "cannot start GraalPy: " + IoErrors.describe(error), error);
        }
    }

    /** {@code runners} are the limits that the runner was told to hold every command to. */
    static void require(Command command, Limits runners, LauncherInfo info) {
        Limits limits = command.limits.orElse(runners);
        requireUnset(limits.memoryMb(), "memory", "heap");
        requireUnset(limits.processes(), "processes", "threads");
        requireUnset(limits.cpus(), "cpus", "processors");
        requireUnset(limits.writeMb(), "writing", "files");
        if (command.network != null && !command.network.hosts().isEmpty()) {
            throw new RunnerException(
                    Reason.UNAVAILABLE,
                    "the graalpy engine has no sockets, so it reaches no host; leave allow_hosts out, or "
                            + USE_CPYTHON);
        }
        if (command.program instanceof Program.Shell shell) {
            calls(shell.text(), info);
        }
    }

    /** The words of each Python call in a command line. Refuses any other line. */
    static List<List<String>> calls(String line, LauncherInfo info) {
        List<List<String>> calls = PlainCall.split(line).orElseThrow(() -> notPlain("this command needs a shell"));
        for (List<String> words : calls) {
            String program = words.getFirst();
            if (info.pythonNames().stream()
                    .noneMatch(name -> program.equals(name)
                            || program.equals(info.python().resolveSibling(name).toString()))) {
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

    /** Not through jnr-posix, which is slow to load and unpacks itself to disk. -1 where there are no uids. */
    private static int ownUid() throws IOException {
        if (LINUX) {
            return FileStatus.of(SELF).uid();
        }
        return FileStatus.isOnUnixDisk(SELF) ? (int) new UnixSystem().getUid() : -1;
    }

    /** The guard hides paths and makes up a home, as a mount namespace would. Root's steps act as slots. */
    private static LauncherInfo describe(LauncherSettings own, int uid, @Nullable LauncherInfo peer) {
        List<String> names = new ArrayList<>(List.of("python3", "python"));
        names.addAll(peer == null ? List.of() : peer.pythonNames());
        return new LauncherInfo(
                peer == null ? LINUX && uid == 0 : peer.slots(),
                peer == null ? own.group() : peer.group(),
                peer == null ? own.firstUid() : peer.firstUid(),
                peer == null ? own.lastUid() : peer.lastUid(),
                "",
                true,
                0,
                false,
                false,
                List.of(),
                Path.of("/slot/home").toAbsolutePath(),
                own.systemPaths(),
                peer == null ? Path.of("/usr/bin/python3").toAbsolutePath() : peer.python(),
                "",
                List.copyOf(names));
    }

    /** Without a docs folder a step acts as the owner of its grants, so no slot has to be remembered on disk. */
    private static SlotDirectory slots(Runner.Settings settings, LauncherInfo info, int uid) {
        Slots usual = info.slots() && settings.docsDir() != null ? Slots.auto() : Slots.off();
        return new SlotDirectory(
                Optional.ofNullable(settings.slots()).orElse(usual),
                info,
                settings.stateDir(),
                () -> new SlotDirectory.Slot(System.getProperty("user.name"), uid));
    }

    private static List<Path> privatePaths(Runner.Settings settings, int uid, @Nullable Site peer) throws IOException {
        List<Path> paths = new ArrayList<>(peer == null ? List.of() : peer.privatePaths());
        if (peer == null && LINUX) {
            paths.add(Launcher.runBaseOf(uid));
        }
        new PathResolver(_ -> false, null)
                .resolve(settings.stateDir())
                .map(Resolved::path)
                .ifPresent(paths::add);
        return paths;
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
