package dev.slotrun.artifacts;

import dev.slotrun.base.Budget;
import dev.slotrun.base.Tab;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.regex.Pattern;

/** Every user's artifacts. Thread-safe, and holds nothing that needs closing. Keep one: it remembers recent versions. */
public final class ArtifactStore {
    private static final Pattern USER = Pattern.compile("[a-zA-Z0-9_-]{1,128}");

    private final Storage storage;
    private final ArtifactLimits limits;
    private final RecentArtifacts recent = new RecentArtifacts();
    private final ArtifactsInUse inUse = new ArtifactsInUse();

    /** Takes the whole storage, with one {@linkplain Storage#part part} for each user. */
    public ArtifactStore(Storage storage, ArtifactLimits limits) {
        this.storage = storage;
        this.limits = limits;
    }

    /** The store that the command line and the server use with this state folder. */
    public static ArtifactStore inStateFolder(Path stateFolder, ArtifactLimits limits) {
        return new ArtifactStore(Storage.inFolder(stateFolder.resolve("artifacts")), limits);
    }

    /** Removes what killed puts have left, for every user. Safe while others put and load. */
    public void sweep() throws IOException {
        for (String user : storage.parts()) {
            if (USER.matcher(user).matches()) {
                try (Tab tab = new Tab(Budget.HEAP, () -> user)) {
                    tab.cover(of(user)::sweep);
                } catch (ArtifactException damaged) {
                    // Content that a damaged document may name must stay. It is no fault of the sweep's.
                    System.getLogger("dev.slotrun").log(Level.WARNING, "not pruned: " + damaged.getMessage());
                }
            }
        }
    }

    /** One user's artifacts. No other user can read, list or load them. */
    public Artifacts of(String user) {
        if (!USER.matcher(user).matches()) {
            throw ArtifactException.invalid(
                    "the user id %s is not 1 to 128 of a-z A-Z 0-9 _ -".formatted(PlainPaths.quote(user)));
        }
        return new Artifacts(user, storage.part(user), limits, recent, inUse);
    }
}
