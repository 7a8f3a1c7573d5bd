package dev.slotrun.internal.plan;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.internal.site.PathResolver;
import dev.slotrun.internal.site.PathResolver.Resolved;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Where the service keeps every user's runs and the published Relays, inside the docs folder. No wider grant shows
 * either. A grant inside one stays, because that is how a node gets its own release and run.
 */
@TrustedPaths(LOOKS)
final class RelayFolders {
    private static final String RUNS = ".relay_runs";

    private final PathResolver resolver;
    private final Path releases;
    private final Path runs;

    RelayFolders(Path docs, PathResolver commands) {
        resolver = commands.withoutLinks();
        releases = real(docs.resolve("Workflow/.relay_releases"));
        runs = real(docs.resolve(RUNS));
    }

    List<Path> paths() {
        return List.of(releases, runs);
    }

    /**
     * Whether a read path gets into the runs only by a link, and so grants nothing. The service's own links to moved runs
     * lie where a command may rename them.
     */
    boolean isSideDoor(Path named, Path real) {
        return real.startsWith(runs) && !(named + "/").contains("/" + RUNS + "/");
    }

    /** Only a command's output folder, and a Relay's lasting one, may lie among the runs. */
    void requireUntouched(Path writePath, boolean isOwnFolder) {
        // A link on the way cannot be pinned as a folder can.
        if (writePath.startsWith(releases)
                || resolver.links().keySet().stream().anyMatch(link -> link.startsWith(writePath))) {
            throw refusal(writePath, "the published Relays in " + releases);
        }
        if (writePath.equals(runs) || (writePath.startsWith(runs) && !isOwnFolder)) {
            throw refusal(writePath, "the runs in " + runs);
        }
    }

    /** Returns the releases' folder if it is hidden, since only what exists can be covered. */
    @Nullable
    Path hideIn(GrantPlan access) {
        if (Files.exists(runs)) {
            access.hideAround(runs);
        }
        boolean mayAppear =
                access.isWritable(releases) || Files.isWritable(Objects.requireNonNull(releases.getParent()));
        return (mayAppear || Files.exists(releases)) && access.hideAround(releases) ? releases : null;
    }

    private Path real(Path path) {
        return resolver.resolve(path).map(Resolved::path).orElse(path);
    }

    private static RunnerException refusal(Path writePath, String what) {
        return new RunnerException(
                Reason.WRITE_PATH,
                "the write path %s would let a command change %s; grant another".formatted(writePath, what));
    }
}
