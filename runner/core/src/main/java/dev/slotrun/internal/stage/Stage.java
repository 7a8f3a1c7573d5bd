package dev.slotrun.internal.stage;

import dev.slotrun.base.FileStatus;
import dev.slotrun.internal.plan.Plan;
import dev.slotrun.internal.site.Site;
import dev.slotrun.spi.Backend;
import dev.slotrun.staging.DiskArea;
import dev.slotrun.staging.Loads;
import dev.slotrun.staging.RunArea;
import dev.slotrun.staging.Scratch;
import dev.slotrun.staging.Sharing;
import dev.slotrun.staging.WorkTree;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** What the commands of one site share while they are staged. Thread-safe. */
public final class Stage {
    /** One for all runners and engines of this process, since they may share a docs folder. */
    static final Placeholders PLACEHOLDERS = new Placeholders();

    final Site site;
    final Backend backend;
    final Loads loads;
    private final @Nullable DiskArea disk;
    final @Nullable SharedDatabases databases;

    public Stage(Site site, Backend backend, @Nullable DiskArea disk) {
        this.site = site;
        this.backend = backend;
        this.disk = disk;
        loads = new Loads(disk);
        databases =
                site.host().slots() && site.docs() != null ? new SharedDatabases(site.slots()::isSlot, backend) : null;
    }

    /** On a disk if there is one: the run area is often a small tmpfs, mounted noexec. */
    public WorkTree newWorkTree(String user) throws IOException {
        Sharing sharing = site.host().slots() ? Sharing.withGroup(site.host().group()) : Sharing.PRIVATE;
        Path area = disk == null ? backend.area().folder() : disk.folder(sharing);
        sharing.allow(area, Sharing.Use.PASS_THROUGH);
        return new WorkTree(area, user, sharing, backend);
    }

    /** Writes nothing of the command's yet. */
    public Stager begin(Plan plan) throws IOException {
        RunArea area = backend.area();
        Scratch scratch = site.host().slots() && FileStatus.isOnUnixDisk(area.folder())
                ? area.newScratch(
                        "uid-" + plan.slot().uid(),
                        Sharing.withGroup(site.host().group()),
                        backend)
                : area.newScratch("own", Sharing.PRIVATE, backend);
        return new Stager(this, plan, scratch);
    }
}
