package dev.slotrun.e2b;

import static dev.slotrun.database.Database.Durability.SYNCED;

import dev.slotrun.base.Sha256;
import dev.slotrun.database.Database;
import dev.slotrun.e2b.internal.fleet.Records;
import dev.slotrun.e2b.internal.wire.Wire;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** The API keys of a state folder: one for each owner, stored as a digest. Safe to use while a server runs. */
public final class ApiKeys implements AutoCloseable {
    static final String FIRST_OWNER = "default";

    private final Database database;

    ApiKeys(Database database) {
        this.database = database;
    }

    public static ApiKeys open(Path stateDir) throws IOException {
        return new ApiKeys(Records.open(stateDir));
    }

    /** Returns a new key, which replaces the owner's old one and cannot be read again. */
    public String create(String owner) {
        if (!owner.matches("[a-zA-Z0-9_-]{1,128}")) {
            throw new IllegalArgumentException("'" + owner + "' cannot name an owner; use letters, digits, - and _");
        }
        String key = "e2b_" + Wire.randomHex(20);
        set(owner, key);
        return key;
    }

    public List<String> owners() {
        return database.query("SELECT owner FROM keys ORDER BY owner", row -> row.getString(1));
    }

    public void revoke(String owner) {
        if (database.commit(SYNCED, "DELETE FROM keys WHERE owner = ?", owner) == 0) {
            throw new IllegalArgumentException("'" + owner + "' has no key; see `slotrun e2b-key list`");
        }
    }

    void set(String owner, String key) {
        database.commit(
                SYNCED,
                "INSERT INTO keys VALUES (?, ?) ON CONFLICT (owner) DO UPDATE SET sha256 = excluded.sha256",
                owner,
                digest(key));
    }

    /** Whether it was revoked or replaced. Such a key never works again. */
    boolean isRetired(String key) {
        return !database.query("SELECT 1 FROM retired_keys WHERE sha256 = ?", _ -> true, digest(key))
                .isEmpty();
    }

    boolean hasNeverHadAKey() {
        return database.query("SELECT 1 FROM keys UNION ALL SELECT 1 FROM retired_keys LIMIT 1", _ -> true)
                .isEmpty();
    }

    Optional<String> ownerOf(String key) {
        return database.query("SELECT owner FROM keys WHERE sha256 = ?", row -> row.getString(1), digest(key)).stream()
                .findFirst();
    }

    private static String digest(String key) {
        return Sha256.hex(key);
    }

    @Override
    public void close() {
        database.close();
    }
}
