package dev.slotrun.app.e2b;

import dev.slotrun.Runner;
import dev.slotrun.app.cli.Shutdown;
import dev.slotrun.app.cli.Values;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.e2b.E2bServer;
import dev.slotrun.e2b.E2bSettings;
import dev.slotrun.egress.Egress;
import dev.slotrun.tenants.Tenants;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The flags of {@code serve} for E2B's protocol. */
public final class E2bOptions {
    @Option(names = "--e2b-port", paramLabel = "N", description = "Serve E2B's protocol here. 0 picks a free port.")
    private @Nullable Integer port;

    @Option(
            names = "--sandbox-dir",
            paramLabel = "DIR",
            description = "Sandboxes' files. Default: in the state folder.")
    private @Nullable Path sandboxDir;

    @Option(names = "--e2b-memory", paramLabel = "SIZE", description = "Memory of one sandbox. Default: 1G.")
    private String memory = "1G";

    @Option(names = "--e2b-cpus", paramLabel = "N", description = "Its processor time, in cores. Default: 2.")
    private int cpus = 2;

    @Option(names = "--e2b-disk", paramLabel = "SIZE", description = "Its disk, and each volume's. Default: 10G.")
    private String disk = "10G";

    @Option(names = "--e2b-max-sandboxes", paramLabel = "N", description = "Paused ones count too. Default: 200.")
    private int maxSandboxes = 200;

    @Option(names = "--e2b-no-interpreter", description = "Do not build the code interpreter's template.")
    private boolean noInterpreter;

    @Option(
            names = "--e2b-domain",
            paramLabel = "NAME[:PORT]",
            description = "Sandboxes' host names end in this. Default: sandbox.localhost.")
    private String domain = "sandbox.localhost";

    @Option(names = "--e2b-tls-cert", paramLabel = "FILE", description = "A PEM wildcard certificate for that domain.")
    private @Nullable Path certificate;

    @Option(names = "--e2b-tls-key", paramLabel = "FILE", description = "Its PEM key. Default: a local CA makes both.")
    private @Nullable Path key;

    @Spec
    private CommandSpec own;

    @Spec(Spec.Target.MIXEE)
    private CommandSpec serve;

    /** Checks the flags before anything is started. */
    public void apply(Runner.Builder runner, Path stateDir, boolean ownLauncher) {
        if (port == null) {
            for (OptionSpec option : own.options()) {
                if (serve.commandLine().getParseResult().hasMatchedOption(option.longestName())) {
                    throw new IllegalArgumentException(option.longestName() + " needs --e2b-port");
                }
            }
        } else if (ownLauncher) {
            runner.sandboxDir(Objects.requireNonNullElse(sandboxDir, stateDir.resolve("sandboxes")));
        } else if (sandboxDir != null) {
            throw new IllegalArgumentException("with --launcher, pass --sandbox-dir to `slotrun launcher`");
        }
    }

    public Optional<E2bServer> start(
            Shutdown shutdown,
            String host,
            Runner runner,
            ArtifactStore artifacts,
            Tenants tenants,
            Path stateDir,
            Egress egress)
            throws IOException {
        if (port == null) {
            return Optional.empty();
        }
        E2bSettings settings = new E2bSettings(
                host,
                port,
                stateDir,
                System.getenv("E2B_API_KEY"),
                new E2bSettings.Size(
                        Values.mebibytes("--e2b-memory", memory), cpus, Values.mebibytes("--e2b-disk", disk)),
                maxSandboxes,
                !noInterpreter,
                egress,
                domain,
                certificate,
                key);
        E2bServer server = shutdown.closing(
                E2bServer.start(settings, runner, artifacts, tenants, line -> System.err.println("slotrun: " + line)));
        System.out.println("E2bPort: " + server.port());
        return Optional.of(server);
    }
}
