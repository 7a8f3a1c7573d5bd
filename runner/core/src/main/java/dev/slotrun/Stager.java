package dev.slotrun;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Command.Output;
import dev.slotrun.Command.Program;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.packages.Environment;
import dev.slotrun.spi.Grant;
import dev.slotrun.spi.Grant.Access;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.spi.SlotRequest;
import dev.slotrun.spi.SlotRequest.Call;
import dev.slotrun.spi.Warmth;
import dev.slotrun.staging.Loads;
import dev.slotrun.staging.Scratch;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Writes what one planned command needs, and only then makes its request. */
final class Stager {
    private static final String STANDARD_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    private static final Path SHELL = Path.of("/bin/sh");
    private static final Path TMP = Path.of("/tmp");
    private static final String ARTIFACTS_FILE = "artifacts.json";
    private static final int CONTEXT_VERSION = 1;

    /** {@code outputDir} is null if nothing is to be collected. */
    record Staged(SlotRequest request, @Nullable Path outputDir) {}

    private final Command command;
    private final Plan plan;
    private final LauncherInfo host;
    private final @Nullable Path docs;
    private final Scratch scratch;
    private final Placeholders placeholders;
    private final List<Path> leftOut;
    private final List<Grant> grants;
    private final Map<String, String> env = new LinkedHashMap<>();

    Stager(
            Command command,
            Plan plan,
            LauncherInfo host,
            @Nullable Path docs,
            Scratch scratch,
            Placeholders placeholders,
            List<Path> privatePaths) {
        this.leftOut = Stream.concat(privatePaths.stream(), command.blockedPaths.stream())
                .toList();
        this.command = command;
        this.plan = plan;
        this.host = host;
        this.docs = docs;
        this.scratch = scratch;
        this.placeholders = placeholders;
        this.grants = new ArrayList<>(plan.grants());
        grants.addAll(command.ownGrants);
    }

    /** {@code loads} and {@code packages} are null if the command has none. */
    Staged stage(Loads.@Nullable Staged loads, @Nullable Environment packages, List<String> scripts)
            throws IOException {
        for (Path path : plan.toPrepare()) {
            prepareWritePath(path);
        }
        for (Path path : plan.covers()) {
            // Nothing is ever made outside a write path: a command's link may have chosen this one.
            boolean mayMake = plan.toPrepare().stream().anyMatch(path::startsWith);
            scratch.onClose(mayMake ? placeholders.hold(path, sharing(path)) : placeholders.join(path));
        }
        Path sealed = plan.sealedDir();
        if (sealed != null && !Files.exists(sealed)) {
            OwnFolders.makeReadable(sealed);
        }
        Path helper = granted(scratch.stageHelper(filesForHelper(loads)), Access.STAGED);
        Path outputDir = command.output instanceof Output.Private
                ? granted(scratch.writableFolder("output"), Access.WRITE)
                : plan.outputDir();
        Path home = command.guarded && host.namespaces()
                ? host.home()
                : granted(scratch.writableFolder("home"), Access.WRITE);
        Path cwd = Objects.requireNonNullElse(plan.cwd(), home);
        Path runArea = command.engine == Engine.GRAALPY
                ? null
                : helper.resolve("../..").normalize();
        boolean hasOwnRoot = home.equals(host.home());
        PythonPrograms python = PythonPrograms.of(host, packages, runArea, hasOwnRoot);
        python.aliases().filter(_ -> !hasOwnRoot).ifPresent(folder -> granted(folder, Access.READ));

        Map<String, String> usual = usualVariables(python);
        env.putAll(usual);
        setOwnFolders(home, cwd);
        env.putAll(command.environment);
        if (plan.network().kind() == Network.Kind.LISTED && !host.namespaces()) {
            // It has no UDP there, so glibc is told to ask the name servers over TCP.
            env.merge("RES_OPTIONS", "use-vc", (own, ours) -> own + " " + ours);
        }
        if (outputDir != null && !(command.output instanceof Output.FromEnvironment)) {
            env.put("STEP_OUTPUT_DIR", outputDir.toString());
        }
        if (loads != null) {
            loads.folders().values().forEach(folder -> granted(folder, Access.READ));
            env.put("STEP_ARTIFACTS_FILE", helper.resolve(ARTIFACTS_FILE).toString());
        }
        String ownPath = env.getOrDefault("PYTHONPATH", "");
        env.put("PYTHONPATH", ownPath.isEmpty() ? helper.toString() : helper + File.pathSeparator + ownPath);
        if (packages != null) {
            granted(packages.folder(), command.engine == Engine.GRAALPY ? Access.READ : Access.LAYER);
            packages.addTo(env);
            packages.addTo(usual);
        }

        List<Call> calls = calls(python);
        Warmth warmth = mayUseBase(calls) ? warmth(scripts, packages, usual) : null;
        return new Staged(
                new SlotRequest(
                        plan.slot().uid(),
                        plan.slot().name(),
                        command.user,
                        calls,
                        warmth,
                        cwd,
                        env,
                        command.guarded,
                        plan.network(),
                        command.guarded || command.engine == Engine.GRAALPY ? grants : List.of(),
                        plan.links(),
                        plan.watched(),
                        ownFolder(outputDir)),
                outputDir);
    }

    /** Without a docs folder, a slot already acts as the owner of a folder that the caller names. */
    private @Nullable Path ownFolder(@Nullable Path outputDir) {
        boolean isShared = command.output instanceof Output.Private
                || (outputDir != null
                        && isShared(outputDir)
                        && plan.toPrepare().contains(outputDir)
                        && Files.isDirectory(outputDir));
        return host.slots() && isShared ? outputDir : null;
    }

    private boolean isShared(Path writePath) {
        return host.slots() && docs != null && !writePath.equals(docs);
    }

    private Descriptor.Action sharing(Path writePath) {
        return isShared(writePath) ? opened -> opened.shareWith(host.group()) : _ -> {};
    }

    /** Through descriptors, because another command of this user may be swapping a folder for a link. */
    private void prepareWritePath(Path path) throws IOException {
        placeholders.keep(path);
        Descriptor.Action prepare = sharing(path);
        try (Descriptor opened = Descriptor.makeFolders(path, prepare)) {
            prepare.accept(opened);
            if (path.equals(plan.persistentDir()) && opened.status().isFolder()) {
                Descriptor.makeFolders(path.resolve("home"), prepare).close();
            }
        }
    }

    private Map<String, byte[]> filesForHelper(Loads.@Nullable Staged loads) {
        Map<String, byte[]> files = new HashMap<>();
        if (command.input != null) {
            files.put("input.json", command.input.toBytes());
        }
        if (loads != null) {
            files.put(ARTIFACTS_FILE, loads.parameters());
        }
        if (loads != null || !command.earlierOutputs.isEmpty()) {
            Map<String, Path> artifacts = loads == null ? Map.of() : loads.folders();
            files.put(
                    "context.json",
                    JsonText.write(JsonText.object(
                            "version", CONTEXT_VERSION, "outputs", command.earlierOutputs, "artifacts", artifacts)));
        }
        return files;
    }

    /** A base may have read any system file, so it cannot serve a command that is denied one. */
    private boolean mayUseBase(List<Call> calls) {
        return command.engine == Engine.AUTO
                && command.guarded
                && !calls.getFirst().program().equals(SHELL)
                && command.blockedPaths.stream()
                        .noneMatch(blocked -> host.systemPaths().stream().anyMatch(blocked::startsWith));
    }

    private Warmth warmth(List<String> scripts, @Nullable Environment packages, Map<String, String> usual) {
        return new Warmth(
                command.user,
                scripts.isEmpty() && command.program instanceof Program.Shell shell ? List.of(shell.text()) : scripts,
                packages == null ? host.python() : packages.python(),
                packages == null ? null : packages.folder(),
                usual);
    }

    /** Those that say nothing of one request. A base is made with them. */
    private Map<String, String> usualVariables(PythonPrograms python) {
        Map<String, String> usual = LauncherInfo.startEnvironment();
        usual.put("TMPDIR", TMP.toString());
        usual.put("PATH", python.searchPath() + ":" + STANDARD_PATH);
        usual.put("USER", plan.slot().name());
        usual.put("SHELL", SHELL.toString());
        usual.put("PIP_BREAK_SYSTEM_PACKAGES", "1");
        return usual;
    }

    private void setOwnFolders(Path home, Path cwd) {
        boolean hasOwnTmp = home.equals(host.home())
                && plan.grants().stream().noneMatch(grant -> grant.path().equals(TMP));
        env.put("HOME", home.toString());
        env.put("TMPDIR", (hasOwnTmp ? TMP : home).toString());
        env.put("PWD", cwd.toString());
        Path persistent = plan.persistentDir();
        if (persistent != null) {
            env.put("HOME", persistent.resolve("home").toString());
            env.put("PYTHONUSERBASE", persistent.resolve("python").toString());
            env.put("PIP_CACHE_DIR", persistent.resolve("pip").toString());
            env.put("XDG_CACHE_HOME", persistent.resolve("xdg").toString());
            env.put("SANDBOX_PERSISTENT_DIR", persistent.toString());
        }
    }

    private List<Call> calls(PythonPrograms python) throws IOException {
        return switch (command.program) {
            case Program.Script script
            when plan.copiesScript() -> {
                Path copy = ScriptCopy.stage(script.file(), scratch, leftOut);
                granted(Objects.requireNonNull(copy.getParent()), Access.READ);
                yield List.of(python.script(copy, script.arguments()));
            }
            case Program.Script script -> List.of(python.script(script.file(), script.arguments()));
            case Program.Source source -> {
                Path folder = scratch.stageFiles(
                        "source", Map.of("main.py", source.text().getBytes(UTF_8)));
                yield List.of(python.script(granted(folder, Access.READ).resolve("main.py"), List.of()));
            }
            case Program.Shell shell
            when command.engine == Engine.GRAALPY ->
                Embedded.calls(shell.text(), host).stream()
                        .map(words -> new Call(host.python(), words))
                        .toList();
            case Program.Shell shell -> python.line(shell.text(), command.environment.containsKey("PATH"));
        };
    }

    private Path granted(Path staged, Access access) {
        grants.add(new Grant(staged, access, command.engine == Engine.GRAALPY));
        return staged;
    }
}
