package dev.slotrun.internal.plan;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.Engine;
import dev.slotrun.Limits;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.internal.command.CommandSpec.LogCopy;
import dev.slotrun.internal.command.CommandSpec.Output;
import dev.slotrun.internal.command.CommandSpec.Program;
import dev.slotrun.internal.site.Caps;
import dev.slotrun.internal.site.PathResolver;
import dev.slotrun.internal.site.PathResolver.Resolved;
import dev.slotrun.internal.site.Site;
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
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns one command's paths into a plan, or refuses it. It writes nothing of the command's. */
@TrustedPaths(LOOKS)
public final class Planner {
    private static final String PERSISTENT_NAME = ".sandbox-cache";

    /** An installation may unpack many gigabytes twice. */
    private static final int INSTALLERS_WRITE_MB = 64 << 10;

    private final Site site;
    private final CommandSpec command;
    private final LauncherInfo host;
    private final @Nullable Path docs;
    private final List<Path> privatePaths;
    private final PathResolver resolver;

    /** What is hidden although the command did not ask for it. */
    private final List<Path> withheld;

    private Planner(Site site, CommandSpec command) {
        this.site = site;
        this.command = command;
        host = site.host();
        docs = site.docs();
        privatePaths = site.privatePaths();
        resolver = site.newResolver();
        withheld = new ArrayList<>(privatePaths);
    }

    public static Plan plan(Site site, CommandSpec command) {
        return new Planner(site, command).plan(Demands.require(site, command));
    }

    private Plan plan(Network network) {
        Path cwd = command.work() == null ? workingDirectory() : null;
        List<Path> writable = new ArrayList<>();
        if (command.guarded()) {
            command.writePaths().forEach(path -> writable.add(writePath(path)));
        }
        int asked = writable.size();
        if (command.output() instanceof Output.Folder(Path folder)) {
            writable.add(writePath(folder));
        }
        if (command.lastingFolder() != null) {
            writable.add(writePath(command.lastingFolder()));
        }
        RelayFolders relays = docs == null ? null : new RelayFolders(docs, resolver);
        GrantPlan access = new GrantPlan(readPaths(relays), writable, host.systemPaths());
        Path scriptToCopy = null;
        if (command.program() instanceof Program.Script script) {
            Path file = existing(script.file())
                    .orElseThrow(() -> new RunnerException(
                            Reason.INVALID,
                            "the script %s is a link that a command may have made".formatted(script.file())));
            if (ScriptCopy.isNeeded(file, command.engine(), site)) {
                scriptToCopy = requireGrantable(file, Reason.INVALID);
            } else {
                grantScript(script.file(), file, access);
            }
        }
        Path sealed = null;
        if (relays != null) {
            for (int index = 0; index < writable.size(); index++) {
                relays.requireUntouched(writable.get(index), index >= asked);
            }
            sealed = relays.hideIn(access);
            withheld.addAll(relays.paths());
        }
        Blocks blocks = new Blocks(access, resolver, command.engine() == Engine.GRAALPY);
        if (command.guarded()) {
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
        List<Grant> grants = command.guarded() ? grants(access, blocks, sealed) : List.of();
        Harvest harvest = command.collect() == null ? null : harvest(command.collect(), access, writable, outputDir);
        Predicate<Path> mayWrite = real -> mayWrite(real, access);
        LogCopy logCopy = command.logCopy() == null ? null : logCopy(command.logCopy(), mayWrite);
        Snapshot snapshot =
                command.snapshotsDatabase() ? Snapshot.of(command, resolver, docs, outputDir, mayWrite) : null;
        Limits caps = site.caps();
        // The slot is asked for last, so that a refused command takes none.
        return new Plan(
                command,
                resolver,
                site.slots().slotOf(command.user()),
                cwd,
                grants,
                toPrepare,
                outputDir,
                persistent,
                sealed,
                blocks.covers(),
                blocks.watched(),
                blocks.unenforced(),
                Caps.apply(
                        command.ownGrants().isEmpty() ? caps : caps.withWriteMb(INSTALLERS_WRITE_MB), command.limits()),
                network,
                harvest,
                scriptToCopy,
                logCopy,
                snapshot);
    }

    private @Nullable Path workingDirectory() {
        Path wanted = command.workingDirectory();
        if (wanted == null) {
            wanted = command.program() instanceof Program.Script script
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

    private List<Path> readPaths(@Nullable RelayFolders relays) {
        List<Path> readable = new ArrayList<>();
        for (Path path : command.guarded() ? command.readPaths() : List.<Path>of()) {
            existing(path)
                    .filter(real -> relays == null || !relays.isSideDoor(path, real))
                    .ifPresent(real -> readable.add(requireGrantable(real, Reason.INVALID)));
        }
        return readable;
    }

    /** Python imports from beside the real file; a script that is a link may also use what lies beside that. */
    private void grantScript(Path script, Path file, GrantPlan access) {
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
        if (command.guarded()) {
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
        command.blockedWritePaths().forEach(path -> blocks.add(path, false));
        command.blockedPaths().forEach(path -> blocks.add(path, true));
        for (Path path : privatePaths) {
            if (access.accessAt(path).isPresent() && !Files.exists(path)) {
                makePrivate(path);
            }
            access.block(path, Files.exists(path));
        }
    }

    /** The one write of planning: only what exists can be covered, and a command must not be the one to make it. */
    @TrustedPaths(OWN)
    private static void makePrivate(Path runnersOwn) {
        try {
            OwnFolders.makePrivate(runnersOwn);
        } catch (IOException closed) {
            // Then the command cannot make it either.
        }
    }

    private @Nullable Path outputDir(GrantPlan access) {
        if (command.output() instanceof Output.Folder(Path folder)) {
            Path real = writePath(folder);
            if (resolver.status(real).filter(status -> !status.isFolder()).isPresent()) {
                throw new RunnerException(
                        Reason.WRITE_PATH, "the output folder %s is a file; choose a folder".formatted(folder));
            }
            return real;
        }
        String named = command.environment().getOrDefault("STEP_OUTPUT_DIR", "");
        if (command.output() instanceof Output.Private || !named.startsWith("/")) {
            return null;
        }
        return resolver.resolve(Path.of(named))
                .map(Resolved::path)
                .filter(real -> command.guarded() ? access.isWritable(real) : docs == null || real.startsWith(docs))
                .orElse(null);
    }

    /** For what the runner writes on the command's behalf. A blocked path counts even if it does not exist yet. */
    private boolean mayWrite(Path real, GrantPlan access) {
        Stream<Path> blocked = Stream.concat(command.blockedPaths().stream(), command.blockedWritePaths().stream())
                .flatMap(path -> resolver.resolve(path).stream())
                .map(Resolved::path);
        return Stream.concat(blocked, withheld.stream()).noneMatch(real::startsWith)
                && (command.guarded() ? access.isWritable(real) : docs == null || real.startsWith(docs));
    }

    private LogCopy logCopy(LogCopy asked, Predicate<Path> mayWrite) {
        Path real = resolver.resolve(asked.path())
                .map(Resolved::path)
                .filter(mayWrite)
                .orElseThrow(() -> new RunnerException(
                        Reason.INVALID,
                        "the log's place, %s, lies in no write path, or behind a link that a command may have made; choose one in a write path"
                                .formatted(asked.path())));
        if (resolver.status(real)
                .filter(status -> status.isFolder() != asked.isFolder())
                .isPresent()) {
            throw new RunnerException(
                    Reason.INVALID,
                    "the log's place, %s, is %s; choose another"
                            .formatted(asked.path(), asked.isFolder() ? "not a folder" : "a folder, not a file"));
        }
        return new LogCopy(real, asked.isFolder(), asked.bytes());
    }

    private Harvest harvest(
            CommandSpec.Collect collect, GrantPlan access, List<Path> writable, @Nullable Path outputDir) {
        Path named = collect.folder();
        if (!named.isAbsolute() && command.output() instanceof Output.Private) {
            return new Harvest(null, named, collect.sink());
        }
        Optional<Path> real = named.isAbsolute()
                ? resolver.resolve(named).map(Resolved::path)
                : Optional.ofNullable(outputDir).map(output -> output.resolve(named));
        Path folder = real.orElseThrow(() -> Harvest.refusal(
                named, "leads through a link that a command may have made, or has no output folder to start from"));
        List<Path> hidden = new ArrayList<>(withheld);
        if (!command.guarded()) {
            return Harvest.within(List.of(docs == null ? folder : docs), hidden, folder, collect.sink());
        }
        command.blockedPaths().forEach(path -> existing(path).ifPresent(hidden::add));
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
