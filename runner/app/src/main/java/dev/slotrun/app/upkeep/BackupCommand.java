package dev.slotrun.app.upkeep;

import dev.slotrun.app.cli.Terminal;
import dev.slotrun.app.tenants.SiteOptions;
import dev.slotrun.base.JsonText;
import dev.slotrun.upkeep.Backup;
import dev.slotrun.upkeep.Site;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** {@code slotrun backup}. */
@Command(
        description = "Writes a consistent copy of the state folder and the docs folder, while the service runs.",
        footer = "%nExits with 1 if the file was written and lacks something, which stderr names.",
        sortOptions = false,
        usageHelpWidth = 100)
public final class BackupCommand implements Callable<Integer> {
    private static final int MOST_NAMED = 50;

    @Parameters(paramLabel = "FILE", description = "It holds the token and the secrets, so keep it as safe as those.")
    private Path file;

    @Mixin
    private DocsOption docs;

    @Mixin
    private SiteOptions options;

    @Override
    public Integer call() throws IOException {
        try (Site site = options.openAsIs(docs.given())) {
            return report(JsonText.object("file", file.toAbsolutePath()), Backup.write(site, file));
        }
    }

    /** Returns the exit code. */
    static int report(Map<String, Object> done, List<String> leftOut) throws IOException {
        leftOut.stream()
                .limit(MOST_NAMED)
                .forEach(what -> System.err.println("slotrun: left out " + what.replaceAll("\\p{Cc}", "?")));
        done.put("left_out", leftOut.size());
        Terminal.printJson(done);
        return leftOut.isEmpty() ? 0 : 1;
    }
}
