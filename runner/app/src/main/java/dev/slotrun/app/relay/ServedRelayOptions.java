package dev.slotrun.app.relay;

import dev.slotrun.app.cli.Values;
import dev.slotrun.relay.CallbackHosts;
import dev.slotrun.relay.MaxRuns;
import dev.slotrun.relay.ServiceSettings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** How many runs of Relays a service takes, how long it keeps them, and where it may post them. */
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

    @Option(
            names = "--callback-host",
            paramLabel = "HOST:PORT",
            description =
                    "Where a run's callback_url may lead. Repeatable. Needs " + CallbackHosts.SECRET_VARIABLE + ".")
    private List<String> callbackHosts = new ArrayList<>();

    public MaxRuns maxRuns() {
        return new MaxRuns(Objects.requireNonNullElse(maxRuns, 10_000));
    }

    /** For a driver that trims no run. */
    public void requireNoSize() {
        if (keepRunsSize != null) {
            throw new IllegalArgumentException(
                    "--keep-runs-size does not apply with --temporal; leave it out, and bound a user with `slotrun quota set --max-stored`");
        }
    }

    public Duration keepFor() {
        return Values.age("--keep-runs", Objects.requireNonNullElse(keepRuns, "30d"));
    }

    public CallbackHosts callbackHosts() {
        return CallbackHosts.of(callbackHosts, System.getenv(CallbackHosts.SECRET_VARIABLE));
    }

    public ServiceSettings settings(Path docs, Path stateDir, Duration drainTime) {
        return new ServiceSettings(
                docs,
                stateDir,
                maxRuns(),
                keepFor(),
                keepRunsSize == null
                        ? ServiceSettings.usualKeepBytes(docs)
                        : (long) Values.mebibytes("--keep-runs-size", keepRunsSize) << 20,
                drainTime);
    }
}
