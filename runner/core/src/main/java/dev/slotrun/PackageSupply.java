package dev.slotrun;

import dev.slotrun.RunnerException.Reason;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.packages.Confinement;
import dev.slotrun.internal.packages.Environment;
import dev.slotrun.internal.packages.Packages;
import dev.slotrun.internal.packages.Requirements;
import dev.slotrun.spi.Grant;
import dev.slotrun.staging.FolderSink;
import dev.slotrun.staging.LeftFolder;
import dev.slotrun.staging.ResultCollector;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;

/** Gets one command its environment. The installer runs in that command's turn, so it never waits for another. */
final class PackageSupply implements Confinement {
    private final Site site;
    private final SlotDirectory.Slot slot;
    private final String user;
    private final Network network;
    private final LogCapture logs;
    private final Cancellation stop;
    private boolean announced;

    PackageSupply(Site site, Command command, Plan plan, LogCapture logs, Cancellation stop) {
        this.site = site;
        this.slot = plan.slot();
        this.user = command.user;
        this.network = Objects.requireNonNullElse(command.network, Network.PUBLIC);
        this.logs = logs;
        this.stop = stop;
    }

    Environment provide(Requirements wanted) throws IOException {
        return Packages.provide(wanted, user, site.packageCaches(), site.info(), this);
    }

    String lock(Requirements wanted, boolean asInstalled) throws IOException {
        return Packages.lock(wanted, asInstalled, user, site.packageCaches(), site.info(), this);
    }

    @Override
    public Outcome run(String as, Command.Builder command, List<Grant> grants) {
        if (!announced) {
            logs.remark("[packages] installing with uv, for the first use");
            announced = true;
        }
        Command installer = command.user(as).ownGrants(grants).build();
        return Execution.run(site, installer, new LogCapture(LogListener.NONE), stop, new Stopwatch());
    }

    @Override
    public FolderSink.Source left(String as, Path grant, Path folder) {
        var writer = new ResultCollector.Writer("", uidOf(as), site.info().group(), false);
        return new LeftFolder(grant, folder, writer, site.reopener());
    }

    @Override
    public void remove(Path tree) throws IOException {
        site.removeTree(tree);
    }

    @Override
    public boolean hasOwnSlots() {
        try {
            List.of(INSTALLER, PREPARER).forEach(site.slots()::slotOf);
            return true;
        } catch (RunnerException refusal) {
            if (refusal.reason() != Reason.NO_SLOT) {
                throw refusal;
            }
            return false;
        }
    }

    @Override
    public Network network() {
        return network;
    }

    @Override
    public boolean isCancelled() {
        return stop.isCancelled() || Thread.currentThread().isInterrupted();
    }

    private int uidOf(String name) {
        return (name.equals(user) ? slot : site.slots().slotOf(name)).uid();
    }
}
