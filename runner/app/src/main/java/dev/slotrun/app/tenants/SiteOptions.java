package dev.slotrun.app.tenants;

import dev.slotrun.app.cli.CommonOptions;
import dev.slotrun.app.cluster.StoreOption;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.JsonLog;
import dev.slotrun.temporal.SharedStore;
import dev.slotrun.tenants.Audit;
import dev.slotrun.tenants.TenantException;
import dev.slotrun.tenants.Tenants;
import dev.slotrun.upkeep.Site;
import dev.slotrun.upkeep.StateOwner;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;

/** Where an operator's command finds a service's data. */
public final class SiteOptions {
    /** Read before the process may become the state folder's owner. */
    private static final String ACTOR =
            "account:" + System.getenv().getOrDefault("SUDO_USER", System.getProperty("user.name"));

    @Mixin
    private StoreOption store;

    @Mixin
    private CommonOptions common;

    public Path stateDir() {
        return common.stateDir();
    }

    public @Nullable SharedStore store() {
        return store.isGiven() ? store.inStateFolder(stateDir()) : null;
    }

    /** As the state folder's owner. */
    public Site open(@Nullable Path docs) throws IOException {
        if (!store.isGiven() && FileStatus.find(stateDir().toAbsolutePath()).isEmpty()) {
            System.err.println(
                    "slotrun: making the state folder %s; if the service has another, pass that as --state-dir"
                            .formatted(stateDir()));
        }
        StateOwner.become(stateDir());
        return openAsIs(docs);
    }

    public Site openAsIs(@Nullable Path docs) throws IOException {
        Site site = new Site(stateDir(), docs, store());
        site.requireNoStoreIsMeant();
        site.tenants().standing().refresh();
        return site;
    }

    /** Has the service's log say that whoever typed this command did it. Failing that, stderr does. */
    public static void audit(@Nullable Tenants tenants, String action, Object... details) {
        Map<String, Object> line = Audit.line(ACTOR, action, details);
        try {
            if (tenants != null) {
                tenants.audit().leaveForService(line);
                return;
            }
        } catch (TenantException unwritable) {
            // What was done stays done.
        }
        JsonLog.write(line);
    }
}
