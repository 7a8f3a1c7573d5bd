package dev.slotrun.app.cluster;

import dev.slotrun.Engine;
import dev.slotrun.Runner;
import dev.slotrun.app.artifact.ArtifactLimitOptions;
import dev.slotrun.app.cli.CommonOptions;
import dev.slotrun.app.cli.ServeCommand;
import dev.slotrun.app.cli.ServiceOptions;
import dev.slotrun.app.cli.Shutdown;
import dev.slotrun.app.ops.Telemetry;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.base.Chore;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.Relays;
import dev.slotrun.temporal.SharedStore;
import dev.slotrun.temporal.TemporalSettings;
import dev.slotrun.temporal.WorkFolder;
import dev.slotrun.temporal.Worker;
import dev.slotrun.tenants.Tenants;
import dev.slotrun.upkeep.Site;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code slotrun worker}. */
@CommandLine.Command(
        description = "Runs Relay nodes for `serve --temporal`, in this machine's slots.",
        footer = "%nPrints `Capacity: N` once it takes work. Secrets and model keys come from its environment.",
        sortOptions = false,
        abbreviateSynopsis = true,
        usageHelpWidth = 100)
public final class WorkerCommand implements Callable<Integer> {

    @Mixin
    private TemporalOptions temporal;

    @Mixin
    private StoreOption storeOption;

    @Option(
            names = "--work-dir",
            paramLabel = "DIR",
            description = "For copies of releases and runs. Default: a folder in ~/.cache/slotrun.")
    private @Nullable Path workDir;

    @Mixin
    private ServiceOptions service;

    @Mixin
    private ArtifactLimitOptions artifactLimits;

    @Mixin
    private CommonOptions common;

    @Spec
    private CommandSpec spec;

    @Override
    @TrustedPaths(TrustedPaths.Reason.LOOKS)
    public Integer call() throws IOException, InterruptedException {
        if (spec.commandLine().getParseResult().hasMatchedOption("--allow-graalpy")) {
            throw new IllegalArgumentException("a worker runs every node in a slot; leave out --allow-graalpy");
        }
        TemporalSettings settings = temporal.settings(storeOption);
        Duration drainTime = service.drainTime();
        Runner.Builder commands = service.apply(common.runner());
        try (Shutdown shutdown = new Shutdown()) {
            Path work = shutdown.closing(WorkFolder.take(workDir, common.stateDir()))
                    .path();
            SharedStore store = shutdown.closing(storeOption.open(work));
            Site site = shutdown.closing(new Site(common.stateDir(), null, store));
            Tenants tenants = site.tenants();
            tenants.requireKeyFile();
            Runner runner = shutdown.closing(ServiceOptions.withQuotas(commands, tenants)
                    .monitor(new Telemetry(tenants.usage()))
                    .docsDir(work)
                    .build());
            shutdown.closing(service.deployment(work.toRealPath(), store, runner, Optional.of(runner.host()))
                    .announceIn(common.stateDir()));
            shutdown.closing(tenants.attend(false, user -> site.dismiss(user, runner)));
            ServeCommand.reportMissing(runner.host());
            ArtifactStore artifacts = site.artifacts(artifactLimits.limits());
            shutdown.closing(Chore.start("artifacts", Duration.ofMinutes(1), artifacts::sweep));
            var relays = new Relays(runner, Engine.AUTO, System.getenv(), artifacts, tenants);
            Worker worker = shutdown.closing(new Worker(settings, store, runner, relays, TemporalOptions::notice));
            // Closed in reverse order, so this comes first.
            shutdown.closing(() -> worker.drain(drainTime));
            worker.start();
            System.out.println("Capacity: " + runner.capacity());
            shutdown.awaitSignal();
        }
        return 0;
    }
}
