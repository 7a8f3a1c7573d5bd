package dev.slotrun.app.cli;

import dev.slotrun.Runner;
import dev.slotrun.base.Xdg;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options of every command. */
public final class CommonOptions {
    @Option(
            names = "--state-dir",
            paramLabel = "DIR",
            description = "Slotrun's own data. Default: SLOTRUN_STATE_DIR, else ~/.local/state/slotrun.")
    private @Nullable Path stateDir;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help.")
    boolean help;

    public Path stateDir() {
        return stateDir == null ? Xdg.state() : stateDir.toAbsolutePath();
    }

    /** A runner on this state folder, with the system paths that the environment adds. */
    public Runner.Builder runner() {
        Runner.Builder builder = Runner.builder().stateDir(stateDir());
        Arrays.stream(Objects.toString(System.getenv("SANDBOX_EXTRA_SYSTEM_PATHS"), "")
                        .split(":", -1))
                .filter(path -> !path.isBlank())
                .forEach(path -> builder.systemPath(Path.of(path)));
        return builder;
    }
}
