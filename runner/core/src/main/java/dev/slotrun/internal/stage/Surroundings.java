package dev.slotrun.internal.stage;

import dev.slotrun.egress.Network;
import dev.slotrun.internal.command.CommandSpec.Output;
import dev.slotrun.internal.packages.Environment;
import dev.slotrun.internal.plan.Plan;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.staging.WorkTree;
import java.io.File;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What a command finds around it: its folders, its Python and its variables. */
public final class Surroundings {
    /** The module that is matplotlib's backend in a command's own working folder. */
    static final String CHARTS = "slotrun_charts";

    static final String ARTIFACTS_FILE = "artifacts.json";
    private static final String STANDARD_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    private static final Path TMP = Path.of("/tmp");

    final Path cwd;
    final @Nullable Path outputDir;
    final PythonPrograms python;
    final @Nullable Environment packages;
    final Map<String, String> variables = new LinkedHashMap<>();

    /** The variables that say nothing of one request. A base is made with them. */
    final Map<String, String> usual = LauncherInfo.startEnvironment();

    private final Plan plan;

    Surroundings(
            Plan plan,
            LauncherInfo host,
            Path home,
            @Nullable Path outputDir,
            PythonPrograms python,
            @Nullable Environment packages) {
        this.plan = plan;
        this.outputDir = outputDir;
        this.python = python;
        this.packages = packages;
        WorkTree work = plan.command().work();
        cwd = work != null ? work.folder() : Objects.requireNonNullElse(plan.cwd(), home);
        if (work != null) {
            usual.put("MPLBACKEND", "module://" + CHARTS);
        }
        usual.put("TMPDIR", TMP.toString());
        usual.put("PATH", python.searchPath() + ":" + STANDARD_PATH);
        usual.put("USER", plan.slot().name());
        usual.put("SHELL", PythonPrograms.SHELL.toString());
        usual.put("PIP_BREAK_SYSTEM_PACKAGES", "1");
        variables.putAll(usual);
        setOwnFolders(home, home.equals(host.home()));
        variables.putAll(plan.command().environment());
        if (work != null) {
            variables.merge("PYTHONPATH", cwd.toString(), (own, folder) -> folder + File.pathSeparator + own);
        }
        if (plan.network().kind() == Network.Kind.LISTED && !host.namespaces()) {
            // It has no UDP there, so glibc is told to ask the name servers over TCP.
            variables.merge("RES_OPTIONS", "use-vc", (own, ours) -> own + " " + ours);
        }
        if (outputDir != null && !(plan.command().output() instanceof Output.FromEnvironment)) {
            variables.put("STEP_OUTPUT_DIR", outputDir.toString());
        }
        if (packages != null) {
            packages.addTo(variables);
            packages.addTo(usual);
        }
    }

    /** Puts the staged helper in front of the command's own path. */
    public void extendPythonPath(Path helper) {
        if (!plan.command().loads().isEmpty()) {
            variables.put("STEP_ARTIFACTS_FILE", helper.resolve(ARTIFACTS_FILE).toString());
        }
        String own = variables.getOrDefault("PYTHONPATH", "");
        variables.put("PYTHONPATH", own.isEmpty() ? helper.toString() : helper + File.pathSeparator + own);
    }

    public void set(String name, Path value) {
        variables.put(name, value.toString());
    }

    private void setOwnFolders(Path home, boolean hasOwnRoot) {
        boolean hasOwnTmp = hasOwnRoot
                && plan.grants().stream().noneMatch(grant -> grant.path().equals(TMP));
        variables.put("HOME", home.toString());
        variables.put("TMPDIR", (hasOwnTmp ? TMP : home).toString());
        variables.put("PWD", cwd.toString());
        Path persistent = plan.persistentDir();
        if (persistent != null) {
            variables.put("HOME", persistent.resolve("home").toString());
            variables.put("PYTHONUSERBASE", persistent.resolve("python").toString());
            variables.put("PIP_CACHE_DIR", persistent.resolve("pip").toString());
            variables.put("XDG_CACHE_HOME", persistent.resolve("xdg").toString());
            variables.put("SANDBOX_PERSISTENT_DIR", persistent.toString());
        }
    }
}
