package dev.slotrun.relay.internal.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.Disk;
import dev.slotrun.relay.RelayException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.sqlite.JDBC;

/** One SQLite connection, shared by this process's threads. Other processes have their own, and wait their turn. */
final class Database implements AutoCloseable {
    /** The last migration. Each is the resource {@code <number>.sql}, and is never edited once released. */
    static final int VERSION = 2;

    /** More than the write-ahead log holds between two checkpoints, and some thousands of runs' ends. */
    private static final int RESERVE_BYTES = 6 << 20;

    private static final int SQLITE_FULL = 13;

    private final Path file;
    private final Connection connection;
    private final Map<String, PreparedStatement> statements = new HashMap<>();
    private @Nullable Durability current;
    private boolean inTransaction;

    /** Makes a value of the current row. */
    interface RowReader<T> {
        T read(ResultSet row) throws SQLException;
    }

    /** Whether a commit waits for the disk. Either kind survives the death of the process. */
    enum Durability {
        SYNCED,
        /** Reaches the disk with the next synced commit. */
        DEFERRED
    }

    /** The caller keeps other processes from opening meanwhile: SQLite does not wait to switch a new file to WAL. */
    Database(Path file) throws IOException, SQLException {
        this.file = file;
        Properties options = new Properties();
        // Or the driver matches every statement against a pattern, and follows each insert with a query.
        options.setProperty("jdbc.get_generated_keys", "false");
        // As a URI, so that a '?' in the path is not taken for the start of options.
        connection = JDBC.createConnection("jdbc:sqlite:" + file.toUri(), options);
        try {
            script("PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;");
            migrate();
        } catch (IOException | RuntimeException error) {
            connection.close();
            throw error;
        }
    }

    private void migrate() throws IOException {
        int found = query("PRAGMA user_version", row -> row.getInt(1)).getFirst();
        if (found > VERSION) {
            throw new RelayException(
                    RelayException.Reason.STORAGE,
                    "%s has format %d, and this Slotrun knows formats up to %d; upgrade it, or use another --state-dir"
                            .formatted(file, found, VERSION));
        }
        for (int version = found + 1; version <= VERSION; version++) {
            try (InputStream in = Objects.requireNonNull(Database.class.getResourceAsStream(version + ".sql"))) {
                String sql = new String(in.readAllBytes(), UTF_8) + "\nPRAGMA user_version = " + version + ";";
                transaction(Durability.SYNCED, () -> script(sql));
            }
        }
    }

    synchronized <T> T transaction(Durability durability, Supplier<T> work) {
        if (inTransaction) {
            endAbandonedTransaction();
        }
        if (durability != current) {
            script(durability == Durability.SYNCED ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
            current = durability;
        }
        // Immediate, because a reader that turns writer fails at once instead of waiting for another process.
        inTransaction = true;
        update("BEGIN IMMEDIATE");
        try {
            T result = work.get();
            update("COMMIT");
            inTransaction = false;
            return result;
        } catch (RuntimeException | Error error) {
            try {
                update("ROLLBACK");
                inTransaction = false;
            } catch (RelayException alreadyRolledBack) {
                error.addSuppressed(alreadyRolledBack);
            }
            throw error;
        }
    }

    /**
     * Keeps free pages in the database and its log at full length. SQLite writes into both before it asks the disk for
     * more, so it goes on when that is full; a spare file that was deleted then would go to whoever is filling the disk.
     */
    synchronized void keepReserve() {
        long free = query(
                        "SELECT * FROM pragma_freelist_count, pragma_page_size", row -> row.getLong(1) * row.getLong(2))
                .getFirst();
        long log = file.resolveSibling(file.getFileName() + "-wal").toFile().length();
        if ((free < RESERVE_BYTES / 2 || log < RESERVE_BYTES) && Disk.hasRoom(file, 2L * RESERVE_BYTES)) {
            transaction(Durability.DEFERRED, () -> update("INSERT INTO reserve VALUES (zeroblob(?))", RESERVE_BYTES));
            transaction(Durability.DEFERRED, () -> update("DELETE FROM reserve"));
        }
    }

    /** With no memory left, the rollback itself may have failed. */
    private void endAbandonedTransaction() {
        try {
            update("ROLLBACK");
        } catch (RelayException alreadyRolledBack) {
            // As SQLite does by itself after some errors.
        }
        inTransaction = false;
    }

    synchronized int update(String sql, @Nullable Object... values) {
        try {
            return prepare(sql, values).executeUpdate();
        } catch (SQLException error) {
            throw failure(sql, error);
        }
    }

    synchronized <T> List<T> query(String sql, RowReader<T> reader, @Nullable Object... values) {
        try (ResultSet rows = prepare(sql, values).executeQuery()) {
            List<T> found = new ArrayList<>();
            while (rows.next()) {
                found.add(reader.read(rows));
            }
            return found;
        } catch (SQLException error) {
            throw failure(sql, error);
        }
    }

    private int script(String sql) {
        try (Statement statement = connection.createStatement()) {
            return statement.executeUpdate(sql);
        } catch (SQLException error) {
            throw failure(sql, error);
        }
    }

    private PreparedStatement prepare(String sql, @Nullable Object... values) throws SQLException {
        PreparedStatement statement = statements.get(sql);
        if (statement == null) {
            statement = connection.prepareStatement(sql);
            statements.put(sql, statement);
        }
        for (int i = 0; i < values.length; i++) {
            statement.setObject(i + 1, values[i]);
        }
        return statement;
    }

    private RelayException failure(String sql, SQLException error) {
        // The driver finalizes a statement that has failed.
        statements.remove(sql);
        return unusable(file, error);
    }

    static RelayException unusable(Path file, Exception cause) {
        if ((cause instanceof SQLException refusal && refusal.getErrorCode() == SQLITE_FULL) || Disk.isFull(file)) {
            return new RelayException(RelayException.Reason.UNAVAILABLE, Disk.full(file), cause);
        }
        return new RelayException(
                RelayException.Reason.STORAGE,
                "cannot use the run store %s (%s); check its disk and permissions, or use another --state-dir"
                        .formatted(file, cause instanceof SQLException ? cause.getMessage() : cause),
                cause);
    }

    @Override
    public synchronized void close() {
        try {
            connection.close();
        } catch (SQLException error) {
            throw unusable(file, error);
        }
    }
}
