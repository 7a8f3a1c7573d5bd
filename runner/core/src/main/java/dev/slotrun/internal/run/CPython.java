package dev.slotrun.internal.run;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.Slots;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Posix;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.bases.Bases;
import dev.slotrun.internal.launcher.Launcher;
import dev.slotrun.internal.site.Protections;
import dev.slotrun.internal.site.Settings;
import dev.slotrun.internal.site.Site;
import dev.slotrun.internal.site.SlotDirectory;
import dev.slotrun.internal.workers.Workers;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.staging.DiskArea;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** The warm and cold engines: a launcher, its bases, and the commands that run on them. */
record CPython(Launcher launcher, Bases bases, Execution execution) {
    static CPython open(Settings settings) {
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

    private static CPython on(Launcher launcher, Settings settings) throws IOException {
        LauncherInfo host = launcher.info();
        new Protections(host).require(false, settings.limits(), Network.NONE);
        SlotDirectory slots = new SlotDirectory(
                Objects.requireNonNullElse(settings.slots(), host.slots() ? Slots.auto() : Slots.off()),
                host,
                settings.stateDir(),
                () -> new SlotDirectory.Slot(Posix.nameOf(Posix.uid(), "user"), Posix.uid()));
        Optional<DiskArea> disk = DiskArea.ofThisHost(Posix.uid());
        if (disk.isPresent() && Posix.uid() != 0) {
            disk.get().sweep(launcher);
        }
        List<Path> own = new ArrayList<>(launcher.privatePaths());
        disk.map(DiskArea::base).ifPresent(own::add);
        Site site = Site.of(settings, host, slots, own);
        Bases bases = new Bases(launcher, settings.warmMemory(), site.caps(), Posix.uid());
        bases.requirePreloads(host);
        return new CPython(launcher, bases, new Execution(site, new Workers(launcher, bases), disk.orElse(null)));
    }
}
