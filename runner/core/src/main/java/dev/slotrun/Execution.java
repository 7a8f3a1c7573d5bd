package dev.slotrun;

import dev.slotrun.Outcome.Phase;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.IoErrors;
import dev.slotrun.internal.packages.Environment;
import dev.slotrun.internal.packages.Requirements;
import dev.slotrun.spi.Ended;
import dev.slotrun.staging.Collected;
import dev.slotrun.staging.ResultCollector;
import dev.slotrun.staging.Scratch;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The life of an admitted command: the one path that every surface takes. */
final class Execution {
    private Execution() {}

    /** Every refusal comes before the first write, and each staged thing removes itself. */
    static Outcome run(Site site, Command command, LogCapture logs, Cancellation stop, Stopwatch clock) {
        PathResolver resolver = site.newResolver();
        Plan plan = site.plan(command, resolver);
        List<String> scripts = new ArrayList<>();
        Requirements wanted = PackageNeeds.of(site, command, plan, resolver.withoutLinks(), scripts::add);
        clock.finished(Phase.PLAN);
        Ended ended;
        Collected collected;
        String folderRefusal = null;
        Scratch scratch = null;
        try {
            Environment packages =
                    wanted == null ? null : new PackageSupply(site, command, plan, logs, stop).provide(wanted);
            scratch = site.newScratch(plan);
            Stager.Staged staged = site.stage(command, plan, packages, scripts, scratch, stop);
            try (ResultCollector.Watch result = site.watch(staged.outputDir(), plan, scratch)) {
                clock.finished(Phase.STAGE);
                ended = site.run(staged, command, plan, logs, stop);
                clock.finished(Phase.RUN);
                if (!ended.why().isEmpty()) {
                    // After a lost block, its result may hold what it was not to read.
                    collected = new Collected.Refused(ended.why());
                    logs.remark("[slotrun] " + ended.why());
                } else {
                    collected = result == null ? new Collected.Nothing() : result.collect();
                }
                if (result != null && (ended.background() || !ended.exit().equals(new Exit.Code(0)))) {
                    result.removeDrafts();
                }
                if (ended.exit().equals(new Exit.Code(0)) && !(collected instanceof Collected.Refused)) {
                    folderRefusal = site.collectFolder(staged, plan, scratch).orElse(null);
                }
                clock.finished(Phase.COLLECT);
            }
        } catch (IOException error) {
            if (stop.isCancelled() || Thread.currentThread().isInterrupted()) {
                return neverStarted(command, logs, clock);
            }
            throw new RunnerException(
                    Reason.START_FAILED, "cannot stage the command: " + IoErrors.describe(error), error);
        } finally {
            remove(scratch);
            site.finished(plan, scratch);
            clock.finished(Phase.CLEAN);
        }
        if (ended.background()) {
            logs.remark("[background] the command left processes running, and they were ended");
        }
        return new Outcome(
                logs.ending(ended.exit(), ended.engine()),
                ended.base(),
                collected instanceof Collected.Value(byte[] json) ? new Json(json) : null,
                collected instanceof Collected.Refused(String reason) ? reason : folderRefusal,
                plan.unenforcedBlocks(),
                clock.times());
    }

    static Outcome neverStarted(Command command, LogCapture logs, Stopwatch clock) {
        String engine = command.engine == Engine.GRAALPY ? "graalpy" : "cold";
        return new Outcome(
                logs.ending(new Exit.Cancelled(), engine),
                BaseUse.NOT_APPLICABLE,
                null,
                null,
                List.of(),
                clock.times());
    }

    /** A failure here must not cost the caller a value. What is left goes with the run area, or at the next start. */
    static void remove(@Nullable AutoCloseable staged) {
        try {
            if (staged != null) {
                staged.close();
            }
        } catch (Exception error) {
            System.getLogger("dev.slotrun").log(Level.WARNING, "cannot remove scratch: " + error);
        }
    }
}
