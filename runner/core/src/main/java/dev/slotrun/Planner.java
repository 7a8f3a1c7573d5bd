package dev.slotrun;

import dev.slotrun.Command.Output;
import dev.slotrun.Command.Program;
import dev.slotrun.PathResolver.Resolved;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.SlotDirectory.Slot;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.egress.Network;
import dev.slotrun.spi.Grant;
import dev.slotrun.spi.Grant.Access;
import dev.slotrun.spi.LauncherInfo;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns one command's paths into a plan, or refuses it. It reads the disk and writes nothing. */
final class Planner {
    private static final String PERSISTENT_NAME = ".sandbox-cache";

    private final Command command;
    private final LauncherInfo host;
    private final @Nullable Path docs;
    private final List<Path> privatePaths;
    private final PathResolver resolver;

    /** What is hidden although the command did not ask for it. */
    private final List<Path> withheld;

    /** {@code docs} and {@code privatePaths} have no link in them. */
    Planner(Command command, LauncherInfo host, @Nullable Path docs, List<Path> privatePaths, PathResolver resolver) {
        this.command = command;
        this.host = host;
        this.docs = docs;
        this.privatePaths = privatePaths;
        this.resolver = resolver;
        withheld = new ArrayList<>(privatePaths);
    }

    /** {@code slot} is asked last, so that a refused command takes none. */
    Plan plan(Supplier<Slot> slot, Limits limits, Network network) {
        Path cwd = workingDirectory();
        List<Path> writable = new ArrayList<>();
        if (command.guarded) {
            command.writePaths.forEach(path -> writable.add(writePath(path)));
        }
        int asked = writable.size();
        if (command.output instanceof Output.Folder(Path folder)) {
            writable.add(writePath(folder));
        }
        boolean copiesScript = ScriptCopy.isNeeded(command, host, docs);
        GrantPlan access = new GrantPlan(readPaths(), writable, host.systemPaths());
        if (command.program instanceof Program.Script script && !copiesScript) {
            grantScript(script.file(), access);
        }
        Path sealed = null;
        if (docs != null) {
            RelayFolders relays = new RelayFolders(docs, resolver);
            for (int index = 0; index < writable.size(); index++) {
                relays.requireUntouched(writable.get(index), index >= asked);
            }
            sealed = relays.hideIn(access);
            withheld.addAll(relays.paths());
        }
        Blocks blocks = new Blocks(access, resolver, command.engine == Engine.GRAALPY);
        if (command.guarded) {
            applyBlocks(blocks, access);
        }
        Path outputDir = outputDir(access);
        List<Path> toPrepare =
                new ArrayList<>(writable.stream().filter(access::isWritable).toList());
        if (outputDir != null && !toPrepare.contains(outputDir) && Files.isDirectory(outputDir)) {
            toPrepare.add(outputDir);
        }
        Path persistent = toPrepare.stream()
                .filter(path -> path.endsWith(PERSISTENT_NAME))
                .findFirst()
                .orElse(null);
        List<Grant> grants = command.guarded ? grants(access, blocks, sealed) : List.of();
        Harvest harvest = command.collect == null ? null : harvest(command.collect, access, writable, outputDir);
        return new Plan(
                slot.get(),
                cwd,
                grants,
                resolver.links(),
                toPrepare,
                outputDir,
                persistent,
                sealed,
                blocks.covers(),
                blocks.watched(),
                blocks.unenforced(),
                limits,
                network,
                harvest,
                copiesScript);
    }

    private @Nullable Path workingDirectory() {
        Path wanted = command.workingDirectory;
        if (wanted == null) {
            wanted = command.program instanceof Program.Script script
                    ? script.file().getParent()
                    : docs;
        }
        if (wanted == null) {
            return null;
        }
        Path real = resolver.trustingLinks().resolve(wanted).map(Resolved::path).orElse(wanted);
        if (docs != null && !real.startsWith(docs)) {
            throw new RunnerException(
                    Reason.WORKING_DIRECTORY_OUTSIDE,
                    "the working folder %s lies outside %s; choose one inside it".formatted(wanted, docs));
        }
        if (resolver.status(real).filter(FileStatus::isFolder).isEmpty()) {
            throw new RunnerException(
                    Reason.WORKING_DIRECTORY_MISSING, "%s is not a folder; make it first".formatted(wanted));
        }
        return real;
    }

    private Path writePath(Path path) {
        Path real = resolver.resolve(path)
                .map(Resolved::path)
                .orElseThrow(() -> new RunnerException(
                        Reason.WRITE_PATH,
                        "the write path %s leads through a link that a command may have made; remove the link"
                                .formatted(path)));
        if (docs != null && !real.startsWith(docs)) {
            throw new RunnerException(
                    Reason.WRITE_PATH, "the write path %s lies outside %s; choose one inside it".formatted(path, docs));
        }
        for (Path above = real.getParent(); above != null; above = above.getParent()) {
            if (resolver.status(above).filter(status -> !status.isFolder()).isPresent()) {
                throw new RunnerException(
                        Reason.WRITE_PATH, "the write path %s lies below a file, %s; move that".formatted(path, above));
            }
        }
        return requireGrantable(real, Reason.WRITE_PATH);
    }

    private List<Path> readPaths() {
        List<Path> readable = new ArrayList<>();
        for (Path path : command.guarded ? command.readPaths : List.<Path>of()) {
            existing(path).ifPresent(real -> readable.add(requireGrantable(real, Reason.INVALID)));
        }
        return readable;
    }

    /** Python imports from beside the real file; a script that is a link may also use what lies beside that. */
    private void grantScript(Path script, GrantPlan access) {
        Path file = existing(script)
                .orElseThrow(() -> new RunnerException(
                        Reason.INVALID, "the script %s is a link that a command may have made".formatted(script)));
        Path parent = Objects.requireNonNull(file.getParent());
        List<Path> folders = Stream.concat(Stream.of(parent), existing(script.resolveSibling(".")).stream())
                .map(folder -> folder.getParent() == null ? file : folder)
                .filter(path -> !access.isWritable(requireGrantable(path, Reason.INVALID)))
                .distinct()
                .toList();
        List<Path> unasked =
                folders.stream().filter(path -> access.accessAt(path).isEmpty()).toList();
        folders.forEach(access::allowRead);
        boolean hasOwnOwner = host.namespaces() && !ownerOf(file).equals(ownerOf(parent));
        if (hasOwnOwner
                || (unasked.contains(parent) && file.getFileName().toString().startsWith("."))) {
            access.allowRead(file);
        }
        if (command.guarded) {
            unasked.stream().filter(Files::isDirectory).forEach(folder -> hideDotEntries(folder, access));
        }
    }

    private void hideDotEntries(Path folder, GrantPlan access) {
        if (host.systemPaths().stream().anyMatch(folder::startsWith)) {
            return;
        }
        for (Path entry : DotEntries.in(folder)) {
            // The configured Python often lies in one, such as .venv or .local.
            host.systemPaths().stream().filter(path -> path.startsWith(entry)).forEach(access::allowRead);
            if (!access.names(entry) && access.hideAround(entry)) {
                withheld.add(entry);
            }
        }
        // So that the links on the way to it are made again.
        var _ = existing(host.python());
    }

    private void applyBlocks(Blocks blocks, GrantPlan access) {
        command.blockedWritePaths.forEach(path -> blocks.add(path, false));
        command.blockedPaths.forEach(path -> blocks.add(path, true));
        for (Path path : privatePaths) {
            if (access.accessAt(path).isPresent() && !Files.exists(path)) {
                makePrivate(path);
            }
            access.block(path, Files.exists(path));
        }
    }

    /** The one write of planning: only what exists can be covered, and a command must not be the one to make it. */
    private static void makePrivate(Path runnersOwn) {
        try {
            OwnFolders.makePrivate(runnersOwn);
        } catch (IOException closed) {
            // Then the command cannot make it either.
        }
    }

    private @Nullable Path outputDir(GrantPlan access) {
        if (command.output instanceof Output.Folder(Path folder)) {
            Path real = writePath(folder);
            if (resolver.status(real).filter(status -> !status.isFolder()).isPresent()) {
                throw new RunnerException(
                        Reason.WRITE_PATH, "the output folder %s is a file; choose a folder".formatted(folder));
            }
            return real;
        }
        String named = command.environment.getOrDefault("STEP_OUTPUT_DIR", "");
        if (command.output instanceof Output.Private || !named.startsWith("/")) {
            return null;
        }
        return resolver.resolve(Path.of(named))
                .map(Resolved::path)
                .filter(real -> command.guarded ? access.isWritable(real) : docs == null || real.startsWith(docs))
                .orElse(null);
    }

    private Harvest harvest(Command.Collect collect, GrantPlan access, List<Path> writable, @Nullable Path outputDir) {
        Path named = collect.folder();
        if (!named.isAbsolute() && command.output instanceof Output.Private) {
            return new Harvest(null, named, collect.sink());
        }
        Optional<Path> real = named.isAbsolute()
                ? resolver.resolve(named).map(Resolved::path)
                : Optional.ofNullable(outputDir).map(output -> output.resolve(named));
        Path folder = real.orElseThrow(() -> Harvest.refusal(
                named, "leads through a link that a command may have made, or has no output folder to start from"));
        List<Path> hidden = new ArrayList<>(withheld);
        if (!command.guarded) {
            return Harvest.within(List.of(docs == null ? folder : docs), hidden, folder, collect.sink());
        }
        command.blockedPaths.forEach(path -> existing(path).ifPresent(hidden::add));
        return Harvest.within(access.isWritable(folder) ? writable : List.of(), hidden, folder, collect.sink());
    }

    private List<Grant> grants(GrantPlan access, Blocks blocks, @Nullable Path sealed) {
        Map<Path, Access> asked = access.grants();
        // The docs folder is what a request without a guard gets, so that grant has to work on every host.
        Map<Path, Access> given =
                host.namespaces() ? asked : WithoutMounts.restate(access, withheld, host.slots() ? null : docs);
        // Below a docs folder the modes decide. Anywhere else a command acts for the caller, whose modes stay as they
        // are.
        return given.entrySet().stream()
                .filter(grant -> grant.getValue().isWritable()
                        || grant.getKey().equals(sealed)
                        || blocks.isCovered(grant.getKey())
                        || Files.exists(grant.getKey()))
                .map(grant ->
                        new Grant(grant.getKey(), grant.getValue(), docs == null && asked.containsKey(grant.getKey())))
                .toList();
    }

    private Path requireGrantable(Path real, Reason reason) {
        if (real.getParent() == null) {
            throw new RunnerException(reason, "the root folder cannot be granted; grant the folders that are needed");
        }
        for (Path secret : privatePaths) {
            if (real.startsWith(secret)) {
                throw new RunnerException(
                        reason,
                        "%s lies in %s, which is the runner's own and never granted; move it, or pass another --state-dir"
                                .formatted(real, secret));
            }
        }
        return real;
    }

    private Optional<Path> existing(Path path) {
        return resolver.resolve(path).filter(Resolved::exists).map(Resolved::path);
    }

    private Optional<Integer> ownerOf(Path path) {
        return resolver.status(path).map(FileStatus::uid);
    }
}
