package dev.slotrun.temporal;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import dev.slotrun.base.Lease;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.Xdg;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The folder for a worker's copies, which is its alone until this is closed. */
public record WorkFolder(Path path, Lease lease) implements Closeable {
    private static final String LOCK = "worker.lock";

    /**
     * A worker deletes what it finds there, so it takes no folder that holds someone else's files.
     *
     * @param named null for a folder in the cache that goes with the state folder
     */
    @TrustedPaths(CALLERS)
    public static WorkFolder take(@Nullable Path named, Path stateDir) throws IOException {
        Path state = OwnFolders.makePrivate(stateDir).toRealPath();
        Path wanted = named != null
                ? named
                : Xdg.cache().resolve("worker-" + Sha256.hex(state.toString()).substring(0, 16));
        Path work = Files.createDirectories(wanted).toRealPath();
        if (work.startsWith(state)) {
            throw new IllegalArgumentException(
                    "--work-dir lies in the state folder, which no command may see; move one");
        }
        try (Stream<Path> entries = Files.list(work)) {
            if (!Files.exists(work.resolve(LOCK)) && entries.findAny().isPresent()) {
                throw new IllegalArgumentException(
                        "--work-dir %s holds other files; give the worker a new or empty folder".formatted(wanted));
            }
        }
        Lease lease = Lease.tryTake(work.resolve(LOCK))
                .orElseThrow(() -> new IllegalArgumentException(
                        "another worker uses %s; give each its own --state-dir and --work-dir".formatted(work)));
        return new WorkFolder(work, lease);
    }

    /** Whether a worker has ever taken it. */
    @TrustedPaths(CALLERS)
    public static boolean isOne(Path folder) {
        return Files.exists(folder.resolve(LOCK));
    }

    @Override
    public void close() throws IOException {
        lease.close();
    }
}
