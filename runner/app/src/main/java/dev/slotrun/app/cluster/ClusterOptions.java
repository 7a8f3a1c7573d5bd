package dev.slotrun.app.cluster;

import dev.slotrun.app.cli.Values;
import dev.slotrun.relay.MaxRuns;
import dev.slotrun.relay.RelayService;
import dev.slotrun.relay.Relays;
import dev.slotrun.temporal.SharedStore;
import dev.slotrun.temporal.TemporalDriver;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The flags with which {@code serve} hands its Relays' runs to workers. */
public final class ClusterOptions {

    @Mixin
    private TemporalOptions temporal;

    @Mixin
    private StoreOption store;

    @Option(
            names = "--worker-timeout",
            paramLabel = "SECONDS",
            description = "How long a worker may be silent before its node moves elsewhere. Default: 20.")
    private @Nullable String workerTimeout;

    /** Null if the runs stay in this process. Refuses flags that are wrong or incomplete. */
    public @Nullable SharedStore openStore(Path stateFolder) {
        if (!temporal.anyIsGiven() && !store.isGiven() && workerTimeout == null) {
            return null;
        }
        var _ = driver();
        return store.inStateFolder(stateFolder);
    }

    public RelayService serve(SharedStore opened, Path docs, Relays relays, MaxRuns maxRuns, Duration keepFor) {
        return driver().serve(opened, docs, relays, maxRuns, keepFor, TemporalOptions::notice);
    }

    private TemporalDriver driver() {
        return new TemporalDriver(
                temporal.settings(store), Values.seconds("--worker-timeout", Objects.toString(workerTimeout, "20")));
    }
}
