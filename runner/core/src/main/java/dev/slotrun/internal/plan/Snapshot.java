package dev.slotrun.internal.plan;

import dev.slotrun.Engine;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.FileStatus;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.internal.site.PathResolver;
import java.nio.file.Path;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The database that a command gets a copy of, and the folder for that copy. Neither path has a link in it. */
public record Snapshot(Path database, Path folder) {
    public static final String VARIABLE = "DB_PATH";

    private static final Path NAME = Path.of("db/db.sqlite");

    static Snapshot of(
            CommandSpec command,
            PathResolver resolver,
            @Nullable Path docs,
            @Nullable Path outputDir,
            Predicate<Path> isWritable) {
        if (command.engine() == Engine.GRAALPY) {
            throw refusal("the graalpy engine has no SQLite; use the engine auto or cold");
        }
        String named = command.environment().getOrDefault(VARIABLE, "");
        if (!named.startsWith("/") || !Path.of(named).endsWith(NAME)) {
            throw refusal("set %s to an absolute path that ends in %s".formatted(VARIABLE, NAME));
        }
        Path database = resolver.resolve(Path.of(named))
                .map(PathResolver.Resolved::path)
                .filter(real -> docs == null || real.startsWith(docs))
                .orElseThrow(() -> refusal(
                        "%s lies outside the docs folder, or behind a link that a command may have made; name its real path inside"
                                .formatted(named)));
        if (resolver.status(database).filter(FileStatus::isFile).isEmpty()) {
            throw refusal("there is no file %s; make the database first".formatted(named));
        }
        Path folder = outputDir == null ? null : outputDir.resolve(".runtime");
        if (folder == null || !isWritable.test(folder)) {
            throw refusal("the copy goes in STEP_OUTPUT_DIR/.runtime; set that variable to a folder in a write path");
        }
        return new Snapshot(database, folder);
    }

    public static RunnerException refusal(String message) {
        return new RunnerException(Reason.SNAPSHOT, message);
    }
}
