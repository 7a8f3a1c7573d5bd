package dev.slotrun.internal.packages;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.Durable;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Leases;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.TrustedPaths;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;

/**
 * Who uses the environments of a cache, so that none is removed under a step. Each has a note in {@code .uses}, with the
 * time of its last use, and its user unless it is shared. Any change to its own folder would drop its bases.
 */
@TrustedPaths(OWN)
public final class Uses {
    private static final String FOLDER = ".uses";
    private static final String FORMAT = "1 ";
    private static final Duration GRAIN = Duration.ofMinutes(1);

    private Uses() {}

    /** Nothing if the environment has just been removed. */
    public static Optional<Closeable> hold(Environment environment) throws IOException {
        Closeable hold = leasesOf(environment).share(nameOf(environment));
        if (!Files.isDirectory(environment.folder(), NOFOLLOW_LINKS)) {
            hold.close();
            return Optional.empty();
        }
        if (lastUse(environment).plus(GRAIN).isBefore(Instant.now())) {
            var _ = noteOf(environment).toFile().setLastModified(System.currentTimeMillis());
        }
        return Optional.of(hold);
    }

    static void note(Environment environment, String user) {
        try {
            if (!Files.exists(noteOf(environment))) {
                OwnFolders.makePrivate(environment.folder().resolveSibling(FOLDER));
                Durable.replace(noteOf(environment), (FORMAT + user).getBytes(UTF_8));
            }
        } catch (IOException fullDisk) {
            // The step can still run.
        }
    }

    static boolean isOf(String user, Environment environment) throws IOException {
        return Files.exists(noteOf(environment))
                && Files.readString(noteOf(environment)).equals(FORMAT + user);
    }

    static Instant lastUse(Environment environment) {
        return FileStatus.find(noteOf(environment))
                .or(() -> FileStatus.find(environment.folder()))
                .map(status -> Instant.EPOCH.plusNanos(status.modifiedNanos()))
                .orElse(Instant.EPOCH);
    }

    static Optional<Closeable> tryTakeAlone(Environment environment) throws IOException {
        return leasesOf(environment).tryTake(nameOf(environment));
    }

    static Path noteOf(Environment environment) {
        return environment.folder().resolveSibling(FOLDER).resolve(nameOf(environment));
    }

    private static Leases leasesOf(Environment environment) {
        return new Leases(environment.folder().resolveSibling(".in-use.lock"));
    }

    private static String nameOf(Environment environment) {
        return environment.folder().getFileName().toString();
    }
}
