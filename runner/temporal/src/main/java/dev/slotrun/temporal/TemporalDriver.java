package dev.slotrun.temporal;

import dev.slotrun.relay.MaxRuns;
import dev.slotrun.relay.RelayService;
import dev.slotrun.relay.Relays;
import dev.slotrun.relay.spi.DriverHost;
import dev.slotrun.temporal.internal.Connection;
import dev.slotrun.temporal.internal.Watch;
import dev.slotrun.temporal.internal.service.StoreReleases;
import dev.slotrun.temporal.internal.service.TemporalRuns;
import dev.slotrun.temporal.internal.service.Workflows;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;

/**
 * What stands behind the runs API of {@code serve --temporal}.
 *
 * @param workerTimeout how long a worker may be silent before its node moves elsewhere
 */
public record TemporalDriver(TemporalSettings settings, Duration workerTimeout) {
    public TemporalDriver {
        if (workerTimeout.toSeconds() < 3) {
            throw new IllegalArgumentException("--worker-timeout must be at least 3; workers report once a second");
        }
    }

    /**
     * Starts even if Temporal or the store is away, and keeps checking both. The store stays the caller's.
     *
     * @param docs where this machine has the folders of Relays to publish
     * @param notices hears, a sentence at a time, when Temporal or the store goes away or comes back
     */
    public RelayService serve(
            SharedStore store, Path docs, Relays relays, MaxRuns maxRuns, Duration keepFor, Consumer<String> notices) {
        store.requireOutside(docs);
        DriverHost host = relays.driverHost();
        var temporal = new Connection(settings);
        var watch = new Watch(List.of(new Watch.Subject(temporal.name(), temporal::check), store.subject()), notices);
        var releases = new StoreReleases(host.releasesIn(docs), store.shared().releases());
        var workflows = new Workflows(temporal, workerTimeout);
        return host.serve(
                releases, new TemporalRuns(store.shared(), releases, workflows, watch, host, maxRuns, keepFor));
    }
}
