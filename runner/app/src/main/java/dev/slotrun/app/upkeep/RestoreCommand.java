package dev.slotrun.app.upkeep;

import dev.slotrun.app.tenants.SiteOptions;
import dev.slotrun.base.JsonText;
import dev.slotrun.upkeep.Restore;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code slotrun restore}. */
@Command(
        description = "Makes a state folder and a docs folder of a backup. Both must be new or empty.",
        footer = "%nExits with 1 if it is restored but for something that stderr names.",
        sortOptions = false,
        usageHelpWidth = 100)
public final class RestoreCommand implements Callable<Integer> {
    @Parameters(paramLabel = "FILE", description = "What `slotrun backup` wrote.")
    private Path file;

    @Option(
            names = "--docs-dir",
            paramLabel = "DIR",
            required = true,
            defaultValue = "${env:DOCS_DIR}",
            description = "Default: DOCS_DIR.")
    private Path docs;

    @Mixin
    private SiteOptions options;

    @Override
    public Integer call() throws IOException {
        List<String> leftOut = new Restore(options.stateDir(), docs, options.store()).from(file);
        return BackupCommand.report(
                JsonText.object("state_dir", options.stateDir(), "docs_dir", docs.toAbsolutePath()), leftOut);
    }
}
