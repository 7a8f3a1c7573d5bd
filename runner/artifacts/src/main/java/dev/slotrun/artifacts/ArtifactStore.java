package dev.slotrun.artifacts;

import dev.slotrun.artifacts.internal.catalog.ArtifactCache;
import dev.slotrun.artifacts.internal.download.Signer;
import dev.slotrun.artifacts.internal.download.SigningKey;
import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.artifacts.internal.store.FolderStorage;
import dev.slotrun.artifacts.internal.store.Holdings;
import dev.slotrun.artifacts.internal.store.LocalHoldings;
import dev.slotrun.artifacts.internal.store.SharedHoldings;
import dev.slotrun.base.Budget;
import dev.slotrun.base.Leases;
import dev.slotrun.base.Tab;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UserId;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.commons.io.function.IOSupplier;

/** Every user's artifacts. Thread-safe, and holds nothing that needs closing. Keep one: it remembers recent versions. */
public final class ArtifactStore {

    private final Function<String, Holdings> holdings;
    private final IOSupplier<List<String>> users;
    private final boolean isShared;
    private final Supplier<SigningKey> signingKey;
    private final Bounds limits;
    private final Allowance allowance;
    private final ArtifactCache cache = new ArtifactCache();

    private ArtifactStore(
            Function<String, Holdings> holdings,
            IOSupplier<List<String>> users,
            boolean isShared,
            Supplier<SigningKey> signingKey,
            Bounds limits,
            Allowance allowance) {
        this.signingKey = signingKey;
        this.holdings = holdings;
        this.users = users;
        this.isShared = isShared;
        this.limits = limits;
        this.allowance = allowance;
    }

    /** The same artifacts, whose puts are held to each user's quota. */
    public ArtifactStore within(Allowance quotas) {
        return new ArtifactStore(holdings, users, isShared, signingKey, limits, quotas);
    }

    /** The store that the command line and the server use with this state folder. */
    @TrustedPaths(TrustedPaths.Reason.OWN)
    public static ArtifactStore inStateFolder(Path stateFolder, ArtifactLimits limits) {
        var folder = new FolderStorage(stateFolder.resolve("artifacts/parts"), false);
        return new ArtifactStore(
                user -> new LocalHoldings(folder, Leases.ofState(stateFolder), user),
                () -> folder.list(""),
                false,
                () -> SigningKey.keptIn(new FolderStorage(stateFolder.resolve("artifacts"), false), ""),
                new Bounds(limits.files(), limits.bytes()),
                Allowance.NONE);
    }

    /** A store below {@code artifacts/} in a storage that machines share. Puts pass through a private local folder. */
    public static ArtifactStore inShared(Storage storage, Path workFolder, ArtifactLimits limits) {
        return new ArtifactStore(
                user -> new SharedHoldings(storage, user, workFolder),
                () -> storage.list("artifacts"),
                true,
                () -> SigningKey.keptIn(storage, "artifacts/"),
                new Bounds(limits.files(), limits.bytes()),
                Allowance.NONE);
    }

    /** Removes what killed puts and deleted versions have left, for every user. Safe while others put and load. */
    public void sweep() throws IOException {
        // In a shared store all users have one work folder, so any of them can sweep it.
        for (String user : isShared ? List.of("default") : users()) {
            try (Tab tab = new Tab(Budget.HEAP, () -> user)) {
                tab.cover(of(user)::sweep);
            } catch (ArtifactException damaged) {
                // Content that a damaged document may name must stay. It is no fault of the sweep's.
                System.getLogger("dev.slotrun").log(Level.WARNING, "not pruned: " + damaged.getMessage());
            }
        }
    }

    /** Those who have stored anything. */
    public List<String> users() throws IOException {
        return users.get().stream().filter(UserId::isValid).toList();
    }

    /** Downloads whose URLs hold for every process with this store, also after a restart. The key is made at first use. */
    public Downloads downloads() {
        return new Downloads(new Signer(signingKey.get(), holdings));
    }

    /** Downloads under a key of their own, which is stored nowhere. */
    public Downloads temporaryDownloads() {
        return new Downloads(new Signer(SigningKey.temporary(), holdings));
    }

    /** One user's artifacts. No other user can read, list or load them. */
    public Artifacts of(String user) {
        if (!UserId.isValid(user)) {
            throw Refusals.invalid(
                    "the user id %s is not 1 to 128 of a-z A-Z 0-9 _ -".formatted(PlainPaths.quote(user)));
        }
        return new Artifacts(user, holdings.apply(user), limits, cache, allowance);
    }
}
