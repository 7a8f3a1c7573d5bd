package dev.slotrun.app.cluster;

import dev.slotrun.app.cli.Values;
import dev.slotrun.relay.MaxRuns;
import dev.slotrun.relay.internal.node.NodeRunner;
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
    private static final Duration SHORTEST_TIMEOUT = Duration.ofSeconds(3);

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
        var _ = temporal.settings(store);
        var _ = workerTimeout();
        return store.inStateFolder(stateFolder);
    }

    public TemporalDriver connect(SharedStore opened, Path docs, NodeRunner nodes, MaxRuns maxRuns) {
        return new TemporalDriver(
                temporal.settings(store), opened, docs, nodes, maxRuns, workerTimeout(), TemporalOptions::notice);
    }

    private Duration workerTimeout() {
        Duration timeout = Values.seconds("--worker-timeout", Objects.toString(workerTimeout, "20"));
        if (timeout.compareTo(SHORTEST_TIMEOUT) < 0) {
            throw new IllegalArgumentException("--worker-timeout must be at least 3; workers report once a second");
        }
        return timeout;
    }
}
