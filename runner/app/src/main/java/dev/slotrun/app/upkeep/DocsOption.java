package dev.slotrun.app.upkeep;

import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** {@code --docs-dir}, for a command that can learn it from the state folder. */
public final class DocsOption {
    @Option(
            names = "--docs-dir",
            paramLabel = "DIR",
            defaultValue = "${env:DOCS_DIR}",
            description = "Default: DOCS_DIR, else the one that the service has used.")
    private @Nullable Path folder;

    public @Nullable Path given() {
        return folder == null || folder.toString().isEmpty() ? null : folder.toAbsolutePath();
    }
}
