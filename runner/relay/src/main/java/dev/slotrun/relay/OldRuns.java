package dev.slotrun.relay;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Durable;
import dev.slotrun.internal.Folders;
import dev.slotrun.relay.internal.node.RunFolder;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.StoredRun;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Mends the runs of the store's format 1, which lay open to every account in their Relay's folder. Each is closed, and a
 * service's are moved to where no grant shows them.
 */
public final class OldRuns {
    private static final int BATCH = 500;

    private OldRuns() {}

    /** The runs of the service on {@code docs}, or with null those of the command line. It may be cut off anywhere. */
    public static void mend(RunStore store, @Nullable Path docs) {
        for (var batch = store.unmended(docs, BATCH); !batch.isEmpty(); batch = store.unmended(docs, BATCH)) {
            Map<StoredRun, RunFolder> folders = new HashMap<>();
            batch.forEach(run -> folders.put(run, docs == null ? close(run) : move(run, docs)));
            if (docs != null) {
                try {
                    Durable.sync(StoredRun.servedFolder(docs));
                } catch (IOException error) {
                    warn(batch.getFirst(), error);
                }
            }
            store.setFolders(folders);
        }
    }

    /** The place from which a run was moved, if a link there still leads to it. */
    static Optional<RunFolder> formerFolder(StoredRun run) {
        RunFolder former = StoredRun.inWorkspace(run.workspace(), run.id());
        try {
            return Files.isSymbolicLink(former.root())
                            && Files.readSymbolicLink(former.root()).equals(wayTo(run, run.folder()))
                    ? Optional.of(former)
                    : Optional.empty();
        } catch (IOException replacedMeanwhile) {
            return Optional.empty();
        }
    }

    /** For a run that can no longer go on. */
    public static void removeLink(StoredRun run) {
        if (formerFolder(run).isPresent()) {
            try (Descriptor runs = Descriptor.openFolder(run.workspace().resolve("runs"))) {
                runs.remove(run.id());
            } catch (IOException error) {
                warn(run, error);
            }
        }
    }

    private static RunFolder close(StoredRun run) {
        try (Descriptor folder = Descriptor.openFolder(run.folder().root())) {
            folder.setMode(0700);
        } catch (NoSuchFileException removed) {
            // Nothing is left to read.
        } catch (IOException error) {
            warn(run, error);
        }
        return run.folder();
    }

    private static RunFolder move(StoredRun run, Path docs) {
        RunFolder moved = new RunFolder(StoredRun.servedFolder(docs).resolve(run.id()));
        close(run);
        try (Descriptor from = Descriptor.openFolder(run.workspace().resolve("runs"));
                Descriptor to = Descriptor.openFolder(StoredRun.servedFolder(docs))) {
            if (!Files.exists(moved.root(), NOFOLLOW_LINKS)) {
                from.folder(run.id()).close();
                from.rename(run.id(), to, run.id());
            }
            // A node that is still to run may be given a path from an earlier node's value.
            if (run.status() != StoredRun.Status.COMPLETED
                    && !Files.exists(run.folder().root(), NOFOLLOW_LINKS)) {
                Files.createSymbolicLink(from.path().resolve(run.id()), wayTo(run, moved));
            }
        } catch (NoSuchFileException removed) {
            // The store's own copies of its values are all that there is.
        } catch (IOException error) {
            warn(run, error);
            if (!Files.exists(moved.root(), NOFOLLOW_LINKS)
                    && isFolder(run.folder().root())) {
                // It lies on another disk, and stays there, closed.
                return run.folder();
            }
        }
        return moved;
    }

    private static boolean isFolder(Path path) {
        try (Descriptor _ = Descriptor.openFolder(path)) {
            return true;
        } catch (IOException missingOrLinked) {
            return false;
        }
    }

    private static Path wayTo(StoredRun run, RunFolder folder) {
        return run.workspace().resolve("runs").relativize(folder.root());
    }

    private static void warn(StoredRun run, IOException error) {
        System.getLogger("dev.slotrun")
                .log(
                        Level.WARNING,
                        "cannot mend the folder of run %s: %s".formatted(run.id(), Folders.describe(error)));
    }
}
