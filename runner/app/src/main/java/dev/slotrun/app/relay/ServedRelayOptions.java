package dev.slotrun.app.relay;

import dev.slotrun.app.cli.Values;
import dev.slotrun.relay.MaxRuns;
import dev.slotrun.relay.ServiceSettings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** How many runs of Relays a service takes, and how long it keeps them. */
public final class ServedRelayOptions {
    @Option(names = "--max-runs", paramLabel = "N", description = "Unfinished runs of Relays. Default: 10000.")
    private @Nullable Integer maxRuns;

    @Option(names = "--keep-runs", paramLabel = "AGE", description = "How long finished runs are kept. Default: 30d.")
    private @Nullable String keepRuns;

    @Option(
            names = "--keep-runs-size",
            paramLabel = "SIZE",
            description = "The disk for one user's runs. Default: 10G, or a quarter of a smaller disk.")
    private @Nullable String keepRunsSize;

    public MaxRuns maxRuns() {
        return new MaxRuns(Objects.requireNonNullElse(maxRuns, 10_000));
    }

    /** For a driver that has to refuse those flags. */
    public boolean isRetentionGiven() {
        return keepRuns != null || keepRunsSize != null;
    }

    public ServiceSettings settings(Path docs, Path stateDir, Duration drainTime) {
        return new ServiceSettings(
                docs,
                stateDir,
                maxRuns(),
                Values.age("--keep-runs", Objects.requireNonNullElse(keepRuns, "30d")),
                keepRunsSize == null
                        ? ServiceSettings.usualKeepBytes(docs)
                        : (long) Values.mebibytes("--keep-runs-size", keepRunsSize) << 20,
                drainTime);
    }
}
