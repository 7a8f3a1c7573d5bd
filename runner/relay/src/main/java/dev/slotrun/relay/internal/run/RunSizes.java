package dev.slotrun.relay.internal.run;

import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.internal.node.RunFiles;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.tenants.Meter;
import dev.slotrun.tenants.Usage;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.AccessDeniedException;

/** Measures runs, and charges their users for those that are not over yet. */
public record RunSizes(RunStore store, Reopener reopener, Usage usage) {
    /** Its files and its rows. A tree that cannot be measured counts as {@code ifHidden}, or a script could hide its files that way. */
    public long of(StoredRun run, long ifHidden) {
        long rows = store.rowBytesOf(run);
        try {
            return rows
                    + new RunFiles(run.folder()).diskBytes(store.attempts(run).loops(), reopener);
        } catch (UntrustedTree.TooLarge | AccessDeniedException hidden) {
            return rows + ifHidden;
        } catch (IOException error) {
            System.getLogger("dev.slotrun").log(Level.WARNING, "cannot measure a run: " + IoErrors.describe(error));
            return rows;
        }
    }

    /** For a run that is about to wait, perhaps for ever. */
    void chargeWhole(StoredRun run) {
        if (run.call() != null) {
            charge(run, Math.max(0, of(run, 0) - store.chargeOf(run)));
        }
    }

    void charge(StoredRun run, long more) {
        if (run.call() != null) {
            store.charge(run, more);
            usage.add(run.user(), Meter.BYTES, more);
        }
    }
}
