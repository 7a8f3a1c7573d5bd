package dev.slotrun;

import dev.slotrun.internal.Grant;
import dev.slotrun.internal.packages.Environment;
import dev.slotrun.internal.packages.IndexSettings;
import dev.slotrun.internal.packages.Installation;
import dev.slotrun.internal.packages.PackageCache;
import dev.slotrun.internal.packages.Requirements;
import dev.slotrun.staging.FolderSink;
import dev.slotrun.staging.LeftFolder;
import dev.slotrun.staging.ResultCollector;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** Gets one command its environment. The installer runs in that command's turn, so it never waits for another. */
final class PackageSupply implements Installation.Confinement {
    private final Site site;
    private final SlotDirectory.Slot slot;
    private final String user;
    private final LogCapture logs;
    private final Cancellation stop;

    PackageSupply(Site site, Command command, Plan plan, LogCapture logs, Cancellation stop) {
        this.site = site;
        this.slot = plan.slot();
        this.user = command.user;
        this.logs = logs;
        this.stop = stop;
    }

    Environment provide(Requirements wanted) throws IOException {
        IndexSettings index = new IndexSettings(System.getenv());
        PackageCache cache = PackageCache.open(site.packageCaches(), site.info(), site::removeTree);
        Installation installation = new Installation(wanted, index, site.info(), this);
        String key = cache.keyOf(user, wanted, index);
        Path released = cache.released(key);
        return cache.get(
                key, (work, place) -> installation.run(work, place, released, this::isCancelled), this::isCancelled);
    }

    @Override
    public Outcome run(Command.Builder command, List<Grant> grants) {
        logs.remark("[packages] installing with uv, for the first use");
        Command installer = command.user(user).ownGrants(grants).build();
        return Execution.run(site, installer, new LogCapture(LogListener.NONE), stop, new Stopwatch());
    }

    @Override
    public FolderSink.Source left(Path grant, Path folder) {
        var writer = new ResultCollector.Writer("", slot.uid(), site.info().group(), false);
        return new LeftFolder(grant, folder, writer, site.reopener());
    }

    private boolean isCancelled() {
        return stop.isCancelled() || Thread.currentThread().isInterrupted();
    }
}
