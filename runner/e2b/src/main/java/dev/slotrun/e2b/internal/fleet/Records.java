package dev.slotrun.e2b.internal.fleet;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.database.Database;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.http.HttpError;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The SQLite file of sandboxes, logs, snapshots, volumes, templates and secrets. Its tables of keys are emptied into the one key store. */
public final class Records {
    private static final List<String> MIGRATIONS = List.of("""
            CREATE TABLE service (id TEXT NOT NULL);
            INSERT INTO service VALUES (lower(hex(randomblob(16))));
            CREATE TABLE keys (owner TEXT PRIMARY KEY, sha256 TEXT NOT NULL UNIQUE);
            CREATE TABLE sandboxes (id TEXT PRIMARY KEY, record TEXT NOT NULL);
            CREATE TABLE logs (
                sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
                time INTEGER NOT NULL, level TEXT NOT NULL, message TEXT NOT NULL);
            CREATE INDEX logs_by_sandbox ON logs (sandbox);
            CREATE TABLE snapshots (
                id TEXT PRIMARY KEY, owner TEXT NOT NULL, sandbox TEXT NOT NULL, name TEXT NOT NULL,
                time INTEGER NOT NULL);
            CREATE TABLE volumes (
                id TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, token TEXT NOT NULL,
                UNIQUE (owner, name));
            """, """
            CREATE TABLE retired_keys (sha256 TEXT NOT NULL);
            CREATE TRIGGER retire_revoked AFTER DELETE ON keys
                BEGIN INSERT INTO retired_keys VALUES (old.sha256); END;
            CREATE TRIGGER retire_replaced AFTER UPDATE ON keys
                BEGIN INSERT INTO retired_keys VALUES (old.sha256); END;
            """, """
            ALTER TABLE snapshots ADD COLUMN size TEXT;
            ALTER TABLE snapshots ADD COLUMN setup TEXT;
            CREATE TABLE images (id TEXT PRIMARY KEY, owner TEXT NOT NULL);
            CREATE TABLE templates (
                id TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, time INTEGER NOT NULL,
                builds INTEGER NOT NULL DEFAULT 0, spawns INTEGER NOT NULL DEFAULT 0, spawned INTEGER NOT NULL DEFAULT 0,
                UNIQUE (owner, name));
            CREATE TABLE builds (
                id TEXT PRIMARY KEY, template TEXT NOT NULL REFERENCES templates ON DELETE CASCADE,
                record TEXT NOT NULL);
            CREATE INDEX builds_by_template ON builds (template);
            CREATE TABLE build_logs (
                build TEXT NOT NULL REFERENCES builds ON DELETE CASCADE, number INTEGER NOT NULL,
                time INTEGER NOT NULL, level TEXT NOT NULL, step TEXT NOT NULL, message TEXT NOT NULL,
                PRIMARY KEY (build, number));
            CREATE TABLE tags (
                template TEXT NOT NULL, name TEXT NOT NULL, build TEXT NOT NULL REFERENCES builds ON DELETE CASCADE,
                time INTEGER NOT NULL, PRIMARY KEY (template, name));
            CREATE INDEX tags_by_build ON tags (build);
            CREATE TABLE layers (
                owner TEXT NOT NULL, key TEXT NOT NULL, template TEXT NOT NULL REFERENCES templates ON DELETE CASCADE,
                image TEXT NOT NULL, setup TEXT NOT NULL, used INTEGER NOT NULL, PRIMARY KEY (owner, key));
            """, """
            CREATE TABLE secrets (
                id TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, record TEXT NOT NULL, UNIQUE (owner, name));
            """);

    private Records() {}

    @TrustedPaths(OWN)
    public static Path folderIn(Path stateDir) throws IOException {
        return OwnFolders.makePrivate(OwnFolders.makePrivate(stateDir).resolve("e2b"));
    }

    @TrustedPaths(OWN)
    public static boolean existIn(Path stateDir) {
        return Files.exists(stateDir.resolve("e2b/e2b.db"));
    }

    /** Once it is open, its failures are refusals. */
    public static Database open(Path stateDir) throws IOException {
        try {
            return Database.open(
                    folderIn(stateDir).resolve("e2b.db"),
                    MIGRATIONS,
                    (diskFull, message, _) -> Refusals.of(diskFull ? "full" : "internal", message));
        } catch (HttpError error) {
            throw new IOException(error.getMessage(), error);
        }
    }
}
