package dev.slotrun.relay.internal.store;

import static dev.slotrun.database.Database.Durability.DEFERRED;

import dev.slotrun.database.Database;
import java.util.List;

/** What the lasting folders below one docs folder take. It is part of what their users' runs take. */
public record StateSizes(Database database, String docs) {
    /** The size of a tree that is past the limits of a walk. It is over any quota, and no sum of real sizes comes near it. */
    public static final long UNMEASURABLE = 1L << 50;

    private static final String ONE = " WHERE docs = ? AND user_id = ? AND relay_id = ?";

    public long of(String relayId, String user) {
        return database.query("SELECT total(bytes) FROM states" + ONE, row -> row.getLong(1), docs, user, relayId)
                .getFirst();
    }

    public void set(String relayId, String user, long bytes) {
        database.transaction(DEFERRED, () -> {
            database.update(
                    "INSERT OR IGNORE INTO states (docs, user_id, relay_id) VALUES (?, ?, ?)", docs, user, relayId);
            database.update("UPDATE states SET bytes = ?" + ONE, bytes, docs, user, relayId);
            return database.update("DELETE FROM states" + ONE + " AND bytes = 0", docs, user, relayId);
        });
    }

    public List<String> relaysOf(String user) {
        return database.query(
                "SELECT relay_id FROM states WHERE docs = ? AND user_id = ?", row -> row.getString(1), docs, user);
    }
}
