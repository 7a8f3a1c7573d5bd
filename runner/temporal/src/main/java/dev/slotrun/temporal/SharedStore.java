package dev.slotrun.temporal;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import dev.slotrun.artifacts.ArtifactLimits;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Storage;
import dev.slotrun.base.Chore;
import dev.slotrun.base.Parallel;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.Records;
import dev.slotrun.relay.Relays;
import dev.slotrun.relay.Release;
import dev.slotrun.relay.spi.Releases;
import dev.slotrun.temporal.internal.Watch;
import dev.slotrun.temporal.internal.run.BackupOrder;
import dev.slotrun.temporal.internal.run.Refiling;
import dev.slotrun.temporal.internal.run.Shared;
import dev.slotrun.temporal.internal.service.StoreRecords;
import dev.slotrun.temporal.internal.store.ObjectStore;
import dev.slotrun.tenants.Tenants;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** The store behind {@code --store}: releases, runs and artifacts, for every machine. */
public final class SharedStore implements AutoCloseable {
    private final ObjectStore objects;
    private final Path local;
    private final Shared shared;

    /**
     * Opens no connection yet.
     *
     * @param url {@code s3://BUCKET/PREFIX} or {@code file:///FOLDER}
     * @param local a folder for this process's copies, which is made when it is needed
     * @throws IllegalArgumentException if the URL, or the {@code AWS_*} variables that it needs, are wrong
     */
    public SharedStore(String url, Map<String, String> environment, Path local) {
        this.objects = ObjectStore.at(url, environment);
        this.local = local;
        this.shared = Shared.in(objects, local);
    }

    public ArtifactStore artifacts(ArtifactLimits limits) {
        return ArtifactStore.inShared(objects.storage(), local.resolve("artifacts"), limits);
    }

    public Tenants tenants(Map<String, String> environment) {
        return Tenants.inShared(objects.storage(), environment);
    }

    public Records records() {
        return new StoreRecords(shared);
    }

    /** Every folder that holds what users have stored. */
    public static List<String> folders() {
        return BackupOrder.FOLDERS;
    }

    /** Has the first service list the restored runs, and start the unfinished ones. Returns the folder that this writes to. */
    public String noteRestore() {
        new Refiling(shared).noteRestore();
        return Refiling.FOLDER;
    }

    public Storage storage() {
        return objects.storage();
    }

    /**
     * Hands on every key that a backup needs, each before those that it refers to. So a copy that is read in this order
     * is consistent, although services go on writing.
     */
    public void forEachKeyToBackUp(Parallel.Action<String> copy) throws IOException {
        new BackupOrder(shared, copy).handOnAll();
    }

    /** Makes a release of the folder {@code DOCS/Workflow/NAME} the active one in the store, which numbers it. */
    public Release.Publication publish(Relays relays, Path folder, String version) {
        Releases.Opened release = relays.driverHost().release(folder, version);
        shared.documents().check();
        return shared.releases().publish(release);
    }

    /** A command with a write grant above the store could put its own in its place. {@code docs} has no link in it. */
    @TrustedPaths(CALLERS)
    void requireOutside(Path docs) {
        if (objects.url().startsWith("file://")) {
            Path folder = Path.of(objects.url().substring("file://".length()));
            for (Path above = folder; above != null; above = above.getParent()) {
                try {
                    if (above.toRealPath().startsWith(docs)) {
                        throw new IllegalArgumentException(
                                "--store lies in the docs folder, which commands may write; move one");
                    }
                } catch (IOException notMountedYet) {
                    // The folders above it still tell.
                }
            }
        }
    }

    /** Removes, now and then, the uploads that a killed process left. */
    Chore startSweeping() {
        return Chore.start("sweeping the store", Duration.ofHours(1), () -> {
            try {
                objects.storage().sweep();
            } catch (Storage.Unavailable refusal) {
                // Runs do not depend on it, and a store that is away is reported already.
                System.getLogger("dev.slotrun").log(Level.DEBUG, refusal::getMessage);
            }
        });
    }

    Shared shared() {
        return shared;
    }

    Path local() {
        return local;
    }

    Watch.Subject subject() {
        return new Watch.Subject("the store " + objects.url(), shared.documents()::check);
    }

    @Override
    public void close() {
        objects.storage().close();
    }
}
