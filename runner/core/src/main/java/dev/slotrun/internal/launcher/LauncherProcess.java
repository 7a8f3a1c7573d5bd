package dev.slotrun.internal.launcher;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Xdg;
import dev.slotrun.spi.LauncherInfo;
import java.io.BufferedReader;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;

/** A launcher that this service started. It ends when its stdin closes, so also when the service is killed. */
final class LauncherProcess {
    private static final String BOOTSTRAP = "import sys; sys.path[0] = sys.argv[1]; sys.dont_write_bytecode = True\n"
            + "from slotrun_launcher.main import main; main()";

    private final Path python;
    private final Process process;

    private LauncherProcess(Path python, Process process) {
        this.python = python;
        this.process = process;
    }

    /** Returns at once, so that the caller can do its own start-up meanwhile. */
    static LauncherProcess start(LauncherSettings settings, Path area, Path socket, int serviceUid) throws IOException {
        Path python = PythonFinder.find(settings.python());
        byte[] json = JsonText.write(JsonText.object(
                "socket", socket,
                "service_uid", serviceUid,
                "service_gid", settings.group(),
                "service_groups", List.of(),
                "group", settings.group(),
                "first_uid", settings.firstUid(),
                "last_uid", settings.lastUid(),
                "preload", settings.preload(),
                "system_paths", settings.systemPaths(),
                "sandbox_dir", Objects.toString(settings.sandboxDir(), ""),
                "sandbox_cache",
                        settings.sandboxDir() == null ? "" : Xdg.cache().resolve("sandbox-templates"),
                "follows_service", true));
        String code = LauncherCode.installIn(area).toString();
        ProcessBuilder builder = new ProcessBuilder(python.toString(), "-c", BOOTSTRAP, code, new String(json, UTF_8));
        // Nothing of the service's environment may reach a command, or steer the launcher's Python.
        builder.environment().clear();
        builder.environment().putAll(LauncherInfo.startEnvironment());
        try {
            return new LauncherProcess(python, builder.redirectErrorStream(true).start());
        } catch (IOException error) {
            PythonFinder.ask(python);
            throw error;
        }
    }

    void awaitListening() throws IOException {
        BufferedReader output = process.inputReader(UTF_8);
        List<String> complaints = new ArrayList<>();
        for (String line = output.readLine(); line != null; line = output.readLine()) {
            if (line.contains("Listening: ")) {
                Thread.ofPlatform().daemon().name("launcher-log").start(() -> forward(output));
                return;
            }
            complaints.add(line);
        }
        PythonFinder.ask(python);
        throw new RunnerException(
                Reason.UNAVAILABLE, complaints.isEmpty() ? "the launcher ended as it started" : complaints.getLast());
    }

    /** Returns once the launcher has ended every command and removed its cgroups. */
    void stop() {
        try {
            process.getOutputStream().close();
            if (!process.waitFor(10, TimeUnit.SECONDS)) {
                process.destroyForcibly();
            }
        } catch (IOException error) {
            process.destroy();
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private static void forward(BufferedReader output) {
        try (output) {
            for (String line = output.readLine(); line != null; line = output.readLine()) {
                System.getLogger("dev.slotrun").log(Level.WARNING, "launcher: " + line);
            }
        } catch (IOException closed) {
            // The launcher is gone, which its commands report.
        }
    }
}
