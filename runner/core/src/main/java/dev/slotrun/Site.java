package dev.slotrun;

import dev.slotrun.PathResolver.Resolved;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Posix;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.bases.Bases;
import dev.slotrun.internal.launcher.Launcher;
import dev.slotrun.internal.launcher.LauncherBackend;
import dev.slotrun.internal.launcher.Workers;
import dev.slotrun.internal.packages.Environment;
import dev.slotrun.internal.packages.PackageCache;
import dev.slotrun.spi.Backend;
import dev.slotrun.spi.Ended;
import dev.slotrun.spi.Grant;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.staging.DiskArea;
import dev.slotrun.staging.Loads;
import dev.slotrun.staging.Remains;
import dev.slotrun.staging.ResultCollector;
import dev.slotrun.staging.Scratch;
import dev.slotrun.staging.Sharing;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Where commands run: a backend, with the slots and the run area that go with it. */
final class Site implements AutoCloseable {
    /** An installation may unpack many gigabytes twice. */
    private static final int INSTALLERS_WRITE_MB = 64 << 10;

    /** One for all runners and engines of this process, since they may share a docs folder. */
    private static final Placeholders PLACEHOLDERS = new Placeholders();

    private final Runner.Settings settings;
    private final Backend launcher;
    private final LauncherInfo info;
    private final Host host;
    private final SlotDirectory slots;
    private final List<Path> privatePaths = new ArrayList<>();
    private final List<Path> packageCaches = new ArrayList<>();
    private final Limits caps;
    private final ResultCollector results;
    private final @Nullable DiskArea disk;
    private final Loads loads;
    private final @Nullable SharedDatabases databases;

    Site(Runner.Settings settings, Backend launcher, SlotDirectory slots, @Nullable DiskArea disk) {
        this.settings = settings;
        this.launcher = launcher;
        info = launcher.info();
        host = new Host(info);
        this.slots = slots;
        privatePaths.addAll(launcher.privatePaths());
        new PathResolver(_ -> false, null)
                .resolve(settings.stateDir())
                .map(Resolved::path)
                .ifPresent(privatePaths::add);
        for (Path cache : PackageCache.places()) {
            packageCaches.add(new PathResolver(_ -> false, null)
                    .resolve(cache)
                    .map(Resolved::path)
                    .orElse(cache));
        }
        privatePaths.addAll(packageCaches);
        this.disk = disk;
        Optional.ofNullable(disk).map(DiskArea::base).ifPresent(privatePaths::add);
        loads = new Loads(disk);
        databases = info.slots() && settings.docsDir() != null ? new SharedDatabases(slots::isSlot, launcher) : null;
        caps = settings.limits().orElse(Limits.defaults());
        results = new ResultCollector(settings.maxResultBytes());
    }

    static Site open(Runner.Settings settings) {
        if (!"Linux".equals(System.getProperty("os.name"))) {
            throw new RunnerException(
                    Reason.UNAVAILABLE, "confining CPython needs Linux; use --engine graalpy, which runs anywhere");
        }
        try {
            Path socket = settings.launcherSocket();
            Launcher launcher = socket == null ? Launcher.start(settings.launcher()) : Launcher.attach(socket);
            try {
                return on(launcher, settings);
            } catch (IOException | RuntimeException error) {
                launcher.close();
                throw error;
            }
        } catch (IOException error) {
            throw new RunnerException(
                    Reason.UNAVAILABLE, "cannot start the launcher: " + IoErrors.describe(error), error);
        }
    }

    private static Site on(Launcher launcher, Runner.Settings settings) throws IOException {
        LauncherInfo info = launcher.info();
        new Host(info).require(false, settings.limits(), Network.NONE);
        SlotDirectory slots = new SlotDirectory(
                Objects.requireNonNullElse(settings.slots(), info.slots() ? Slots.auto() : Slots.off()),
                info,
                settings.stateDir(),
                () -> new SlotDirectory.Slot(Posix.nameOf(Posix.uid(), "user"), Posix.uid()));
        DiskArea disk = DiskArea.ofThisHost(Posix.uid()).orElse(null);
        Bases bases =
                new Bases(launcher, settings.warmMemory(), settings.limits().orElse(Limits.defaults()), Posix.uid());
        bases.requirePreloads(info);
        Workers workers = new Workers(launcher, bases);
        return new Site(settings, new LauncherBackend(launcher, workers), slots, disk);
    }

    Backend backend() {
        return launcher;
    }

    LauncherInfo info() {
        return info;
    }

    SlotDirectory slots() {
        return slots;
    }

    List<Path> privatePaths() {
        return privatePaths;
    }

    List<Path> packageCaches() {
        return packageCaches;
    }

    boolean hasDocsDir() {
        return settings.docsDir() != null;
    }

    Reopener reopener() {
        return launcher;
    }

    PathResolver newResolver() {
        return new PathResolver(slots::isSlot, info.slots() ? null : settings.docsDir());
    }

    Host host() {
        return host;
    }

    Plan plan(Command command, PathResolver resolver) {
        if (!command.guarded && info.slots()) {
            // A user with no slot is told that first.
            slots.requireListed(command.user);
            throw new RunnerException(Reason.GUARD_REQUIRED, "commands run in slots here; send a folder guard");
        }
        Network network = networkOf(command);
        if (command.engine == Engine.GRAALPY) {
            Embedded.require(command, settings.limits(), info);
        } else {
            host.require(command.guarded, command.limits, network);
        }
        Limits limits =
                command.limits.cappedBy(command.ownGrants.isEmpty() ? caps : caps.withWriteMb(INSTALLERS_WRITE_MB));
        Plan plan = new Planner(command, info, settings.docsDir(), privatePaths, resolver)
                .plan(() -> slots.slotOf(command.user), limits, network);
        return madePackageCacheIn(plan.grants()) ? plan(command, newResolver()) : plan;
    }

    private Network networkOf(Command command) {
        Network asked = Objects.requireNonNullElse(command.network, Network.NONE);
        if (command.guarded || asked.kind() == Network.Kind.NONE) {
            return settings.egress().grant(asked);
        }
        if (asked.kind() == Network.Kind.LISTED) {
            throw new RunnerException(
                    Reason.INVALID, "a command with no guard can get round allow_hosts; enable its folder guard");
        }
        return Network.HOST;
    }

    Scratch newScratch(Plan plan) throws IOException {
        return info.slots() && FileStatus.isOnUnixDisk(launcher.area().folder())
                ? launcher.area().newScratch("uid-" + plan.slot().uid(), Sharing.withGroup(info.group()), launcher)
                : launcher.area().newScratch("own", Sharing.PRIVATE, launcher);
    }

    Stager.Staged stage(
            Command command,
            Plan plan,
            @Nullable Environment packages,
            List<String> scripts,
            Scratch scratch,
            Cancellation stop)
            throws IOException {
        boolean readOnly = command.engine == Engine.GRAALPY || (command.guarded && info.namespaces());
        var borrower = new Loads.Borrower(command.user, info.slots() || readOnly);
        Loads.Staged loaded =
                command.loads.isEmpty() ? null : loads.stage(command.loads, borrower, scratch, stop::isCancelled);
        if (databases != null) {
            databases.openTo(plan);
        }
        return new Stager(command, plan, info, settings.docsDir(), scratch, PLACEHOLDERS, privatePaths)
                .stage(loaded, packages, scripts);
    }

    ResultCollector.@Nullable Watch watch(@Nullable Path outputDir, Plan plan, Scratch scratch) {
        boolean asOwner = settings.docsDir() == null && plan.outputDir() != null;
        var writer = new ResultCollector.Writer(scratch.id(), plan.slot().uid(), info.group(), asOwner);
        return outputDir == null ? null : results.watch(outputDir, writer, launcher, scratch.remains());
    }

    /** Answers with the reason if the command's folder was refused. */
    Optional<String> collectFolder(Stager.Staged staged, Plan plan, Scratch scratch) {
        return Optional.ofNullable(plan.harvest()).flatMap(harvest -> {
            boolean asOwner = settings.docsDir() == null && harvest.grant() != null;
            var writer = new ResultCollector.Writer(scratch.id(), plan.slot().uid(), info.group(), asOwner);
            return harvest.collect(staged.outputDir(), writer, launcher);
        });
    }

    Ended run(Stager.Staged staged, Command command, Plan plan, LogListener logs, Cancellation cancellation) {
        return launcher.run(staged.request(), plan.limits(), command.timeout, logs, cancellation);
    }

    /** {@code scratch} is closed already, or was never made. */
    void finished(Plan plan, @Nullable Scratch scratch) {
        if (databases != null) {
            databases.finished(plan);
        }
        launcher.finished(plan.limits().equals(caps), scratch == null ? new Remains() : scratch.remains());
    }

    void removeTree(Path tree) throws IOException {
        UntrustedTree.remove(tree, launcher);
    }

    @Override
    public void close() throws IOException {
        try (launcher;
                disk) {
            results.close();
        }
    }

    /** Only what exists can be hidden, and a command that could make the cache could fill it. */
    private boolean madePackageCacheIn(List<Grant> grants) {
        boolean made = false;
        for (Grant grant : grants) {
            for (Path cache : packageCaches) {
                if (grant.access().isWritable() && cache.startsWith(grant.path()) && !Files.exists(cache)) {
                    try {
                        made |= Files.exists(OwnFolders.makePrivate(cache));
                    } catch (IOException closed) {
                        // A cache is used only if it is this user's own, which one that it cannot make is not.
                    }
                }
            }
        }
        return made;
    }
}
