package dev.slotrun.internal.run;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.Exit;
import dev.slotrun.Outcome;
import dev.slotrun.Raised;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.internal.plan.Harvest;
import dev.slotrun.internal.plan.Plan;
import dev.slotrun.internal.site.Site;
import dev.slotrun.spi.Ended;
import dev.slotrun.staging.Collected;
import dev.slotrun.staging.LeftFolder;
import dev.slotrun.staging.ResultCollector;
import dev.slotrun.staging.Scratch;
import dev.slotrun.staging.WorkTree;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What one command leaves: its {@code result.json}, its exception, and a folder if it was asked for one. Watched from before its start. */
final class Leavings implements AutoCloseable {
    private static final int MAX_RAISED_BYTES = 1 << 20;

    private final Site site;
    private final Plan plan;
    private final @Nullable Path outputDir;
    private final Scratch scratch;
    private final Reopener reopener;
    private final ResultCollector.@Nullable Watch watch;

    record Taken(
            Collected result,
            @Nullable String folderRefusal,
            @Nullable Raised raised,
            Outcome.@Nullable LogFile logFile) {}

    Leavings(
            Site site,
            Plan plan,
            @Nullable Path outputDir,
            Scratch scratch,
            ResultCollector results,
            Reopener reopener) {
        this.site = site;
        this.plan = plan;
        this.outputDir = outputDir;
        this.scratch = scratch;
        this.reopener = reopener;
        watch = outputDir == null
                ? null
                : results.watch(outputDir, writerIn(plan.outputDir()), reopener, scratch.remains());
    }

    /** Call once the command's whole process tree is dead. */
    Taken collect(Ended ended, @Nullable LogFile logFile) {
        Outcome.LogFile log = logFile == null ? null : logFile.finish();
        Collected result;
        if (!ended.why().isEmpty()) {
            // After a lost block, its result may hold what it was not to read.
            result = new Collected.Refused(ended.why());
        } else {
            result = watch == null ? new Collected.Nothing() : watch.collect();
        }
        boolean succeeded = ended.exit().equals(new Exit.Code(0));
        if (watch != null && (ended.background() || !succeeded)) {
            watch.removeDrafts();
        }
        Raised raised = outputDir == null ? null : takeRaised(outputDir);
        WorkTree work = plan.command().work();
        if (work != null) {
            work.take(Objects.requireNonNull(outputDir), writerInWork());
        }
        Harvest harvest = succeeded && !(result instanceof Collected.Refused) ? plan.harvest() : null;
        return new Taken(
                result,
                harvest == null ? null : handOver(harvest),
                succeeded || !ended.why().isEmpty() ? null : raised,
                log);
    }

    @Override
    public void close() {
        if (watch != null) {
            watch.close();
        }
    }

    /** Reads and removes what {@code endings.py} has written. */
    @TrustedPaths(LOOKS)
    private @Nullable Raised takeRaised(Path folder) {
        String name = ".raised-" + scratch.id();
        if (!Files.exists(folder.resolve(name), NOFOLLOW_LINKS)) {
            return null;
        }
        try (Descriptor opened = Descriptor.openFolder(folder)) {
            try {
                String[] parts =
                        new String(Descriptor.read(folder.resolve(name), MAX_RAISED_BYTES), UTF_8).split("\0", -1);
                return parts.length == 3 ? new Raised(parts[0], parts[1], parts[2]) : null;
            } finally {
                opened.remove(name);
            }
        } catch (IOException closedOrReplaced) {
            return null;
        }
    }

    /** Answers with the reason if the folder was refused. */
    private @Nullable String handOver(Harvest harvest) {
        WorkTree work = harvest.grant() == null ? plan.command().work() : null;
        Path top = work != null ? work.folder() : Objects.requireNonNullElse(harvest.grant(), outputDir);
        Path folder = top.resolve(harvest.below().toString()).normalize();
        try {
            harvest.sink()
                    .accept(new LeftFolder(
                            top, folder, work != null ? writerInWork() : writerIn(harvest.grant()), reopener));
            return null;
        } catch (IOException refused) {
            return "the folder %s was not collected: %s"
                    .formatted(
                            harvest.grant() == null ? "'" + harvest.below() + "'" : folder, IoErrors.describe(refused));
        }
    }

    /** All that the service put there is the command's own. */
    private ResultCollector.Writer writerInWork() {
        return new ResultCollector.Writer(
                scratch.id(), plan.slot().uid(), site.host().group(), true);
    }

    /** {@code callers} is null for the private output folder. */
    private ResultCollector.Writer writerIn(@Nullable Path callers) {
        return new ResultCollector.Writer(
                scratch.id(), plan.slot().uid(), site.host().group(), site.docs() == null && callers != null);
    }
}
