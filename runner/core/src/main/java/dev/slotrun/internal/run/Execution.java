package dev.slotrun.internal.run;

import dev.slotrun.Cancellation;
import dev.slotrun.Engine;
import dev.slotrun.Exit;
import dev.slotrun.LogListener.Stream;
import dev.slotrun.Outcome.Phase;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Reopener;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.internal.command.Report;
import dev.slotrun.internal.packages.Environment;
import dev.slotrun.internal.plan.PackageNeeds;
import dev.slotrun.internal.plan.Plan;
import dev.slotrun.internal.plan.Planner;
import dev.slotrun.internal.plan.Snapshot;
import dev.slotrun.internal.site.Site;
import dev.slotrun.internal.stage.Stage;
import dev.slotrun.internal.stage.Stager;
import dev.slotrun.internal.stage.Surroundings;
import dev.slotrun.spi.Backend;
import dev.slotrun.spi.Ended;
import dev.slotrun.spi.SlotRequest;
import dev.slotrun.staging.Collected;
import dev.slotrun.staging.DiskArea;
import dev.slotrun.staging.ResultCollector;
import dev.slotrun.staging.WorkTree;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The life of an admitted command: the one path that every surface takes. Thread-safe; an engine has one. */
public final class Execution implements AutoCloseable {
    private final Site site;
    private final Backend backend;
    private final @Nullable DiskArea disk;
    private final Stage stage;
    private final ResultCollector results;

    Execution(Site site, Backend backend, @Nullable DiskArea disk) {
        this.site = site;
        this.backend = backend;
        this.disk = disk;
        stage = new Stage(site, backend, disk);
        results = new ResultCollector(site.settings().maxResultBytes());
    }

    public Report run(CommandSpec command, LogCapture logs, Cancellation stop, Stopwatch clock) {
        try (Closeable _ = site.slots().hold(command.user())) {
            return runInSlot(command, logs, stop, clock);
        } catch (IOException notReleased) {
            throw new UncheckedIOException(notReleased);
        }
    }

    /** The plan is made before anything is staged, and each staged thing removes itself. */
    private Report runInSlot(CommandSpec command, LogCapture logs, Cancellation stop, Stopwatch clock) {
        Plan plan = Planner.plan(site, command);
        PackageNeeds needs = PackageNeeds.of(site, plan);
        clock.finished(Phase.PLAN);
        Ended ended;
        Leavings.Taken left;
        try (PackageSupply supply = new PackageSupply(this, plan, logs, stop);
                Stager stager = stage.begin(plan)) {
            Environment packages = supply.provide(needs.requirements());
            Path helper = stager.stageHelper(stop);
            Path outputDir = stager.prepareFolders();
            Surroundings around = stager.surround(outputDir, packages);
            around.extendPythonPath(helper);
            try (LogFile logFile = openLogFile(plan, stager);
                    Leavings output = new Leavings(site, plan, outputDir, stager.scratch(), results, backend)) {
                try (DatabaseCopy database = plan.snapshot() == null
                        ? null
                        : new DatabaseCopy(plan.snapshot(), stager.scratch().id())) {
                    if (database != null) {
                        around.set(Snapshot.VARIABLE, database.make(this, command.user(), stop));
                    }
                    SlotRequest request = stager.toRequest(around, needs.scripts());
                    clock.finished(Phase.STAGE);
                    ended = backend.run(request, plan.limits(), command.timeout(), logs.andTo(logFile), stop);
                    clock.finished(Phase.RUN);
                }
                left = output.collect(ended, logFile);
                clock.finished(Phase.COLLECT);
            }
        } catch (IOException error) {
            if (stop.isCancelled() || Thread.currentThread().isInterrupted()) {
                return neverStarted(command, logs, clock);
            }
            throw new RunnerException(
                    Reason.START_FAILED, "cannot stage the command: " + IoErrors.describe(error), error);
        }
        clock.finished(Phase.CLEAN);
        return report(
                ended, left, Advice.on(ended, left.raised(), logs, plan, needs), plan.unenforcedBlocks(), logs, clock);
    }

    public static Report neverStarted(CommandSpec command, LogCapture logs, Stopwatch clock) {
        Ended cancelled =
                new Ended(new Exit.Cancelled(), command.engine() == Engine.GRAALPY ? "graalpy" : "cold", false);
        return report(
                cancelled, new Leavings.Taken(new Collected.Nothing(), null, null, null), null, List.of(), logs, clock);
    }

    public WorkTree newWorkTree(String user) throws IOException {
        return stage.newWorkTree(user);
    }

    public Site site() {
        return site;
    }

    Reopener reopener() {
        return backend;
    }

    @Override
    public void close() throws IOException {
        try (backend;
                disk) {
            results.close();
        }
    }

    private static @Nullable LogFile openLogFile(Plan plan, Stager stager) {
        CommandSpec.LogCopy wanted = plan.logCopy();
        long limit = (long) Objects.requireNonNull(plan.limits().writeMb()) << 20;
        return wanted == null ? null : new LogFile(wanted, stager.scratch().id(), limit, stager.sharing(wanted.path()));
    }

    private static Report report(
            Ended ended,
            Leavings.Taken left,
            @Nullable Advice advice,
            List<String> unenforcedBlocks,
            LogCapture logs,
            Stopwatch clock) {
        if (advice != null) {
            logs.remark(advice.remark());
        }
        if (!ended.why().isEmpty()) {
            logs.remark("[slotrun] " + ended.why());
        }
        if (ended.background()) {
            logs.remark("[background] the command left processes running, and they were ended");
        }
        return new Report(
                ended,
                logs.finish(Stream.STDOUT),
                logs.finish(Stream.STDERR),
                left.result(),
                left.folderRefusal(),
                left.raised(),
                advice == null ? null : advice.remedy(),
                left.logFile(),
                unenforcedBlocks,
                clock.times());
    }
}
