package dev.slotrun.internal.packages;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Exit;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.Disk;
import dev.slotrun.base.Growth;
import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.internal.command.Report;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.staging.FolderSink;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** The ways to make an environment or a lock, each in an empty work folder. */
final class Installation {
    private static final String FONT_LISTS = "var/cache/matplotlib";
    private static final String COPY = "environment";

    private final IndexSettings index;
    private final LauncherInfo host;
    private final Confinement confinement;

    /** Wheels alone do not give what was asked for. */
    static final class NeedsBuild extends IOException {
        private static final long serialVersionUID = 1L;
    }

    Installation(IndexSettings index, LauncherInfo host, Confinement confinement) {
        this.index = index;
        this.host = host;
        this.confinement = confinement;
    }

    /** In that user's slot, where the requirements' build code may run. */
    Environment forUser(String user, Requirements wanted, Path work, Environment place) throws IOException {
        Job job = job("install", work, user, place).withUv(wanted, index);
        UvFailure.requireSuccess(install(job, work), index);
        return keep(job, work, user, new Growth(work.resolve(COPY)));
    }

    /** Wheels only, in the installer's own slot. */
    Environment forAll(Requirements wanted, Path work, Environment place) throws IOException {
        String task = index.forbidsBuilds() ? "install" : "install_wheels";
        Job job = job(task, work, Confinement.INSTALLER, place).withUv(wanted, index);
        Report report = install(job, work);
        boolean failed = report.exit() instanceof Exit.Code(int code) && code != 0;
        if (failed && !index.forbidsBuilds() && !UvFailure.isOutage(report)) {
            throw new NeedsBuild();
        }
        UvFailure.requireSuccess(report, index);
        return keep(job, work, Confinement.PREPARER, new Growth(work.resolve(COPY)));
    }

    /** From the modules of an environment of the first format, with no uv and no network. It may take the reserve: the packages were stored already. */
    Environment adopt(String user, Path modules, Path work, Environment place) throws IOException {
        Job job = job("adopt", work, user, place).reading("modules", modules);
        UvFailure.requireSuccess(job.run(), index);
        return keep(job, work, user, null);
    }

    /** What {@code uv pip compile} writes. */
    String resolve(String user, Requirements wanted, Path work) throws IOException {
        Job job = new Job("resolve", work, user, host, confinement).withUv(wanted, index);
        UvFailure.requireSuccess(job.run(), index);
        StringBuilder text = new StringBuilder();
        job.left().forEach(1, (_, _, _, content) -> {
            byte[] bytes = content.readNBytes(Lock.MAX_BYTES + 1);
            if (bytes.length > Lock.MAX_BYTES) {
                throw UvFailure.unmet("their lock is over 8 MiB, the limit; ask for fewer");
            }
            text.append(new String(bytes, UTF_8));
        });
        return text.toString();
    }

    private Job job(String task, Path work, String user, Environment place) throws IOException {
        return new Job(task, work, user, host, confinement)
                .with("python", place.python())
                .with("font_hook", Text.resource(Job.class, "_slotrun_fonts.py"));
    }

    /** To wait for room costs nothing before the installer has run. After that, each try would download it all again. */
    private static Report install(Job job, Path work) throws IOException {
        requireRoom(work, Reason.OUTAGE);
        Report report = job.run();
        if (!(report.exit() instanceof Exit.Cancelled)) {
            requireRoom(work, Reason.UNAVAILABLE);
        }
        return report;
    }

    /** Users share environments, so each counts as a holder of its own. */
    private static void requireRoom(Path work, Reason otherwise) {
        Disk disk = Disk.under(work);
        if (!disk.mayStore(0, () -> 0)) {
            throw noRoom(otherwise, disk.nearlyFull("the package cache"));
        }
    }

    private static RunnerException noRoom(Reason reason, @Nullable String why) {
        return new RunnerException(reason, "cannot install the packages: " + why);
    }

    @TrustedPaths(OWN)
    private Environment keep(Job job, Path work, String preparer, @Nullable Growth growth) throws IOException {
        Environment environment = new Environment(work.resolve(COPY));
        copy(job.left(), environment.folder(), growth);
        // Links come last, so that nothing is written through one.
        environment.link(host);
        if (Files.isDirectory(environment.folder().resolve(FONT_LISTS))) {
            Job fonts = new Job("list_fonts", work, preparer, host, confinement)
                    .reading("environment", environment.folder());
            Exit exit = fonts.run().exit();
            if (exit instanceof Exit.Cancelled) {
                throw new InterruptedIOException("the installation was cancelled");
            }
            // If matplotlib cannot be imported, the step that tries will say why.
            if (exit.equals(new Exit.Code(0))) {
                copy(fonts.left(), environment.folder().resolve(FONT_LISTS), growth);
            }
        }
        return environment;
    }

    private void copy(FolderSink.Source left, Path folder, @Nullable Growth growth) throws IOException {
        try {
            Environment.copy(left, folder, growth, confinement::isCancelled);
        } catch (Growth.NoRoom refusal) {
            throw noRoom(Reason.UNAVAILABLE, refusal.getMessage());
        } catch (UncheckedIOException ours) {
            throw ours.getCause();
        } catch (IOException refused) {
            if (confinement.isCancelled()) {
                throw refused;
            }
            throw UvFailure.unmet("what the installer left was not kept: " + refused.getMessage());
        }
    }
}
