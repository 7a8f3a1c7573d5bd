package dev.slotrun.temporal;

import dev.slotrun.base.Chore;
import dev.slotrun.relay.MaxRuns;
import dev.slotrun.relay.Runs;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.internal.release.FolderReleases;
import dev.slotrun.relay.spi.Releases;
import dev.slotrun.temporal.internal.Connection;
import dev.slotrun.temporal.internal.Watch;
import dev.slotrun.temporal.internal.service.StoreReleases;
import dev.slotrun.temporal.internal.service.TemporalRuns;
import dev.slotrun.temporal.internal.service.Workflows;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;

/** What stands behind the runs API of {@code serve --temporal}. It starts even if Temporal or the store is away. */
public final class TemporalDriver implements AutoCloseable {
    private static final Duration AUDIT_EVERY = Duration.ofSeconds(10);

    private final Connection temporal;
    private final Watch watch;
    private final Releases releases;
    private final TemporalRuns runs;
    private final Chore audit;

    /**
     * Checks Temporal and the store, which stays the caller's, and goes on doing so.
     *
     * @param docs where this machine has the folders of Relays to publish
     * @param heartbeatTimeout how long a worker may be silent before its node moves elsewhere
     * @param notices hears, a sentence at a time, when Temporal or the store goes away or comes back
     */
    public TemporalDriver(
            TemporalSettings settings,
            SharedStore store,
            Path docs,
            NodeRunner nodes,
            MaxRuns maxRuns,
            Duration heartbeatTimeout,
            Consumer<String> notices) {
        temporal = new Connection(settings);
        watch = new Watch(List.of(new Watch.Subject(temporal.name(), temporal::check), store.subject()), notices);
        var local = new FolderReleases(docs, nodes);
        local.closeOldReleases();
        releases = new StoreReleases(local, store.shared().releases());
        runs = new TemporalRuns(
                store.shared(), releases, new Workflows(temporal, heartbeatTimeout), watch, nodes, maxRuns);
        audit = Chore.start("places of runs", AUDIT_EVERY, runs::auditPlaces);
    }

    public Releases releases() {
        return releases;
    }

    public Runs runs() {
        return runs;
    }

    /** The runs go on. */
    @Override
    public void close() {
        audit.close();
        watch.close();
        temporal.close();
    }
}
