package dev.slotrun.internal.run;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.Cancellation;
import dev.slotrun.Command;
import dev.slotrun.LogListener;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.Facades;
import dev.slotrun.internal.command.Report;
import dev.slotrun.internal.packages.Confinement;
import dev.slotrun.internal.packages.Environment;
import dev.slotrun.internal.packages.Packages;
import dev.slotrun.internal.packages.Requirements;
import dev.slotrun.internal.packages.Uses;
import dev.slotrun.internal.plan.Plan;
import dev.slotrun.internal.site.Site;
import dev.slotrun.internal.site.SlotDirectory;
import dev.slotrun.spi.Grant;
import dev.slotrun.staging.FolderSink;
import dev.slotrun.staging.LeftFolder;
import dev.slotrun.staging.ResultCollector;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Gets one command its environment. The installer runs in that command's turn, so it never waits for another. */
public final class PackageSupply implements Confinement, Closeable {
    private final Execution execution;
    private final Site site;
    private final SlotDirectory.Slot slot;
    private final String user;
    private final Network network;
    private final LogCapture logs;
    private final Cancellation stop;
    private boolean announced;
    private @Nullable Closeable hold;

    public PackageSupply(Execution execution, Plan plan, LogCapture logs, Cancellation stop) {
        this.execution = execution;
        this.site = execution.site();
        this.slot = plan.slot();
        this.user = plan.command().user();
        this.network = Objects.requireNonNullElse(plan.command().network(), Network.PUBLIC);
        this.logs = logs;
        this.stop = stop;
    }

    /** It stays in the cache until this is closed. */
    @Nullable
    Environment provide(@Nullable Requirements wanted) throws IOException {
        if (wanted == null) {
            return null;
        }
        while (true) {
            Environment found = Packages.provide(wanted, user, site.packageCaches(), site.host(), this);
            hold = Uses.hold(found).orElse(null);
            if (hold != null) {
                return found;
            }
        }
    }

    @Override
    public void close() throws IOException {
        if (hold != null) {
            hold.close();
        }
    }

    public String lock(Requirements wanted, boolean asInstalled) throws IOException {
        return Packages.lock(wanted, asInstalled, user, site.packageCaches(), site.host(), this);
    }

    @Override
    public Report run(String as, Command.Builder command, List<Grant> grants) {
        if (!announced) {
            logs.remark("[packages] installing with uv, for the first use");
            announced = true;
        }
        Facades.inner(command).ownGrants.addAll(grants);
        return execution.run(
                Facades.inner(command.user(as).build()), new LogCapture(LogListener.NONE), stop, new Stopwatch());
    }

    @Override
    public FolderSink.Source left(String as, Path grant, Path folder) {
        var writer = new ResultCollector.Writer("", uidOf(as), site.host().group(), false);
        return new LeftFolder(grant, folder, writer, execution.reopener());
    }

    @Override
    @TrustedPaths(OWN)
    public void remove(Path tree) throws IOException {
        UntrustedTree.remove(tree, execution.reopener());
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
