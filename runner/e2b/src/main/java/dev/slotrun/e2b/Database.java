package dev.slotrun.e2b;

import dev.slotrun.base.OwnFolders;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Properties;
import org.sqlite.JDBC;

/** The SQLite file of keys, sandboxes, logs, snapshots and volumes. Thread-safe. */
final class Database implements AutoCloseable {
    /** Entry N leads from format N to N + 1. */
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
            """);

    private final Path file;
    private final java.sql.Connection connection;

    interface Row<T> {
        T read(ResultSet row) throws SQLException, IOException;
    }

    private Database(Path file, java.sql.Connection connection) {
        this.file = file;
        this.connection = connection;
    }

    static Path folderIn(Path stateDir) throws IOException {
        return OwnFolders.makePrivate(OwnFolders.makePrivate(stateDir).resolve("e2b"));
    }

    static Database open(Path stateDir) throws IOException {
        Path file = folderIn(stateDir).resolve("e2b.db");
        try {
            Database database =
                    new Database(file, JDBC.createConnection("jdbc:sqlite:" + file.toUri(), new Properties()));
            try {
                database.migrate();
            } catch (SQLException | IOException | ApiError error) {
                database.close();
                throw error;
            }
            return database;
        } catch (SQLException | ApiError error) {
            throw new IOException("cannot use " + file + ": " + error.getMessage(), error);
        }
    }

    private void migrate() throws SQLException, IOException {
        execute("PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; BEGIN IMMEDIATE");
        int found = query(row -> row.getInt(1), "PRAGMA user_version").getFirst();
        if (found > MIGRATIONS.size()) {
            throw new IOException(
                    file + " was written by a later release of Slotrun; use that, or another --state-dir");
        }
        execute(String.join("", MIGRATIONS.subList(found, MIGRATIONS.size())) + "PRAGMA user_version = "
                + MIGRATIONS.size() + "; COMMIT");
    }

    private void execute(String script) throws SQLException {
        try (var statement = connection.createStatement()) {
            statement.executeUpdate(script);
        }
    }

    synchronized <T> List<T> query(Row<T> reader, String sql, Object... values) {
        try (PreparedStatement statement = prepare(sql, values);
                ResultSet rows = statement.executeQuery()) {
            List<T> found = new ArrayList<>();
            while (rows.next()) {
                found.add(reader.read(rows));
            }
            return found;
        } catch (SQLException | IOException error) {
            throw failure(error);
        }
    }

    /** Returns once the change would survive a power cut, with the number of rows changed. */
    int commit(String sql, Object... values) {
        return update("FULL", sql, values);
    }

    /** For a change that is not worth waiting for the disk. */
    void note(String sql, Object... values) {
        update("NORMAL", sql, values);
    }

    private synchronized int update(String synchronous, String sql, Object... values) {
        try (PreparedStatement statement = prepare(sql, values)) {
            execute("PRAGMA synchronous = " + synchronous);
            return statement.executeUpdate();
        } catch (SQLException error) {
            throw failure(error);
        }
    }

    private PreparedStatement prepare(String sql, Object... values) throws SQLException {
        PreparedStatement statement = connection.prepareStatement(sql);
        for (int i = 0; i < values.length; i++) {
            statement.setObject(i + 1, values[i]);
        }
        return statement;
    }

    private ApiError failure(Exception error) {
        String text = Objects.toString(error.getMessage(), "");
        return new ApiError(text.contains("SQLITE_FULL") ? "full" : "internal", file.getFileName() + ": " + text);
    }

    @Override
    public synchronized void close() throws IOException {
        try {
            connection.close();
        } catch (SQLException error) {
            throw new IOException(error);
        }
    }
}
