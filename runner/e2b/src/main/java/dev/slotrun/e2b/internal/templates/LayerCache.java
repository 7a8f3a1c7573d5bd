package dev.slotrun.e2b.internal.templates;

import static dev.slotrun.database.Database.Durability.DEFERRED;
import static dev.slotrun.database.Database.Durability.SYNCED;

import dev.slotrun.database.Database;
import dev.slotrun.e2b.internal.fleet.Fleet;
import dev.slotrun.e2b.internal.fleet.Machines;
import dev.slotrun.e2b.internal.fleet.Origin;
import dev.slotrun.e2b.internal.fleet.Setup;
import dev.slotrun.e2b.internal.fleet.Storage;
import dev.slotrun.e2b.internal.wire.Wire;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/**
 * What earlier steps made, for each owner apart, and the images behind all builds and forks. An image is recorded before it is
 * made and forgotten after it is removed, so whatever a crash leaves is found.
 */
final class LayerCache {
    static final String IMAGE_PREFIX = "built";
    static final Duration KEPT_UNUSED = Duration.ofDays(7);
    private static final int MAX_LAYERS_AN_OWNER = 500;

    private final Database database;
    private final Machines machines;
    private final Fleet fleet;
    /** Held from finding an image until it is in use. */
    private final Storage monitor;
    /** The images that each running build or fork has come by, under its id. */
    private final Map<String, Set<String>> pinned = new HashMap<>();

    LayerCache(Database database, Machines machines, Fleet fleet, Storage monitor) {
        this.database = database;
        this.machines = machines;
        this.fleet = fleet;
        this.monitor = monitor;
    }

    /** Keeps what {@code search} finds until the build or the fork is {@linkplain #release released}. */
    Origin pin(String holder, Supplier<Origin> search) {
        synchronized (monitor) {
            Origin found = search.get();
            pin(holder, found.image());
            return found;
        }
    }

    private void pin(String holder, String image) {
        synchronized (monitor) {
            pinned.computeIfAbsent(holder, _ -> new HashSet<>()).add(image);
        }
    }

    void release(String holder) {
        synchronized (monitor) {
            pinned.remove(holder);
        }
    }

    Optional<Layer> find(String owner, BuildRecord build, String key) {
        synchronized (monitor) {
            Optional<Layer> found = database
                    .query(
                            "SELECT image, setup FROM layers WHERE owner = ? AND key = ?",
                            row -> new Layer(row.getString(1), Wire.JSON.readValue(row.getString(2), Setup.class)),
                            owner,
                            key)
                    .stream()
                    .findFirst();
            found.ifPresent(layer -> pin(build.id(), layer.image()));
            return found;
        }
    }

    /** A layer belongs to the template that used it last, and goes when that is deleted. */
    void keep(String owner, BuildRecord build, String key, Layer layer) {
        database.transaction(DEFERRED, () -> {
            database.update(
                    "INSERT OR REPLACE INTO layers SELECT ?, ?, id, ?, ?, ? FROM templates WHERE id = ?",
                    owner,
                    key,
                    layer.image(),
                    Wire.text(layer.setup()),
                    System.currentTimeMillis(),
                    build.template());
            return database.update(
                    "DELETE FROM layers WHERE rowid IN (SELECT rowid FROM layers WHERE owner = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                    owner,
                    MAX_LAYERS_AN_OWNER);
        });
    }

    /** Names an image that is about to be made. */
    Layer plan(String owner, String holder, Setup setup) {
        Layer layer = new Layer(IMAGE_PREFIX + Wire.randomHex(10), setup);
        pin(holder, layer.image());
        database.commit(SYNCED, "INSERT INTO images VALUES (?, ?)", layer.image(), owner);
        return layer;
    }

    /** Removes the images that nothing needs. The launcher keeps their layers for the images on top of them. */
    void collect() {
        List<String> unused;
        synchronized (monitor) {
            database.commit(
                    DEFERRED, "DELETE FROM layers WHERE used < ?", System.currentTimeMillis() - KEPT_UNUSED.toMillis());
            unused = new ArrayList<>(database.query(
                    "SELECT id FROM images EXCEPT SELECT image FROM layers EXCEPT SELECT record ->> '$.result.image' FROM builds",
                    row -> row.getString(1)));
            unused.removeAll(fleet.imagesInUse());
            pinned.values().forEach(unused::removeAll);
        }
        // First, or a power cut could bring back a layer whose image is gone.
        unused.forEach(image -> database.commit(SYNCED, "UPDATE images SET owner = '' WHERE id = ?", image));
        for (String image : unused) {
            machines.removeImage(image);
            database.commit(DEFERRED, "DELETE FROM images WHERE id = ?", image);
        }
    }
}
