package dev.slotrun.relay.internal.store;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Durable;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.spi.RunFolder;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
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
            record(store, docs, folders);
        }
    }

    /**
     * A service's run as it may go on. Running opens its folder to slots, so one that had to stay in its Relay's folder
     * is moved now, or found where its operator has put it.
     *
     * @throws RelayException if it still cannot be moved
     */
    public static StoredRun requireMoved(RunStore store, StoredRun run) {
        Path docs = run.served().docs();
        Path wanted = StoredRun.servedFolder(docs).resolve(run.id());
        if (run.folder().root().equals(wanted)) {
            return run;
        }
        RunFolder folder = move(run, docs);
        if (!folder.root().equals(wanted)) {
            throw new RelayException(
                    RelayException.Reason.CONFLICT,
                    "run %s could not be moved out of its Relay's folder, where a grant would show it; move %s to %s, keeping its owners and modes, and resume it"
                            .formatted(run.id(), folder.root(), wanted));
        }
        record(store, docs, Map.of(run, folder));
        return store.find(run.id()).orElse(run);
    }

    @TrustedPaths(OWN)
    private static void record(RunStore store, @Nullable Path docs, Map<StoredRun, RunFolder> folders) {
        if (docs != null) {
            try {
                Durable.sync(StoredRun.servedFolder(docs));
            } catch (IOException error) {
                warn(folders.keySet().iterator().next(), error);
            }
        }
        store.setFolders(folders);
    }

    /** The place from which a run was moved, if a link there still leads to it. */
    @TrustedPaths(LOOKS)
    public static Optional<RunFolder> formerFolder(StoredRun run) {
        RunFolder former = firstPlace(run);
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
            try (Descriptor runs = Descriptor.openFolder(runsOf(run))) {
                runs.remove(run.id());
            } catch (IOException error) {
                warn(run, error);
            }
        }
    }

    private static RunFolder close(StoredRun run) {
        RunFolder place = firstPlace(run);
        try (Descriptor folder = Descriptor.openFolder(place.root())) {
            folder.setMode(0700);
        } catch (NoSuchFileException removed) {
            // Nothing is left to read.
        } catch (IOException error) {
            warn(run, error);
        }
        return place;
    }

    @TrustedPaths({HELD, LOOKS})
    private static RunFolder move(StoredRun run, Path docs) {
        RunFolder moved = new RunFolder(StoredRun.servedFolder(docs).resolve(run.id()));
        RunFolder place = close(run);
        try (Descriptor from = Descriptor.openFolder(runsOf(run));
                Descriptor to = Descriptor.openFolder(StoredRun.servedFolder(docs))) {
            if (!Files.exists(moved.root(), NOFOLLOW_LINKS)) {
                from.folder(run.id()).close();
                from.rename(run.id(), to, run.id());
            }
            // A node that is still to run may be given a path from an earlier node's value.
            if (run.status() != StoredRun.Status.COMPLETED && !Files.exists(place.root(), NOFOLLOW_LINKS)) {
                Files.createSymbolicLink(from.path().resolve(run.id()), wayTo(run, moved));
            }
        } catch (IOException error) {
            boolean stays = !Files.exists(moved.root(), NOFOLLOW_LINKS) && isFolder(place.root());
            // Of a run that was removed, the store's own copies of its values are all that there is.
            if (stays || !(error instanceof NoSuchFileException)) {
                warn(run, error);
            }
            // It lies on another disk, or the service could not make its folder for runs.
            return stays ? place : moved;
        }
        return moved;
    }

    private static RunFolder firstPlace(StoredRun run) {
        return new RunFolder(runsOf(run).resolve(run.id()));
    }

    /** A service's {@code Workflow} may be a link, which only its operator can have made. */
    @TrustedPaths(OWN)
    private static Path runsOf(StoredRun run) {
        Path workspace = run.workspace();
        if (run.call() != null) {
            try {
                workspace = Objects.requireNonNull(workspace.getParent())
                        .toRealPath()
                        .resolve(workspace.getFileName());
            } catch (IOException missing) {
                // Then so are its runs.
            }
        }
        return workspace.resolve("runs");
    }

    private static boolean isFolder(Path path) {
        try (Descriptor _ = Descriptor.openFolder(path)) {
            return true;
        } catch (IOException missingOrLinked) {
            return false;
        }
    }

    private static Path wayTo(StoredRun run, RunFolder folder) {
        return runsOf(run).relativize(folder.root());
    }

    private static void warn(StoredRun run, IOException error) {
        System.getLogger("dev.slotrun")
                .log(
                        Level.WARNING,
                        "cannot mend the folder of run %s: %s".formatted(run.id(), IoErrors.describe(error)));
    }
}
