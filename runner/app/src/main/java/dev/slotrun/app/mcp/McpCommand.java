package dev.slotrun.app.mcp;

import dev.slotrun.Runner;
import dev.slotrun.app.artifact.ArtifactLimitOptions;
import dev.slotrun.app.call.Calls;
import dev.slotrun.app.cli.CommonOptions;
import dev.slotrun.app.cli.ServeCommand;
import dev.slotrun.app.cli.ServiceOptions;
import dev.slotrun.app.cli.Shutdown;
import dev.slotrun.artifacts.ArtifactStore;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code slotrun mcp}. */
@Command(
        description = "Gives an assistant a confined Python, as an MCP server on stdin and stdout.",
        sortOptions = false,
        abbreviateSynopsis = true,
        usageHelpWidth = 100)
public final class McpCommand implements Callable<Integer> {
    @Option(names = "--user", paramLabel = "ID", description = "Whose slot and artifacts it uses. Default: default.")
    private String user = "default";

    @Mixin
    private ServiceOptions service;

    @Mixin
    private ArtifactLimitOptions artifactLimits;

    @Mixin
    private CommonOptions common;

    @Override
    public Integer call() throws IOException {
        try (Shutdown shutdown = new Shutdown()) {
            Runner runner = shutdown.closing(service.apply(common.runner()).build());
            ServeCommand.reportMissing(runner.host());
            // Refuses a bad user id now, and not in each call.
            runner.newWorkFolder(user).close();
            var calls = new Calls(runner, ArtifactStore.inStateFolder(common.stateDir(), artifactLimits.limits()));
            new Stdio(new McpService(calls, service.egress(), null), user, System.out).serve(System.in);
        }
        return 0;
    }
}
