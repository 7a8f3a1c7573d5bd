package dev.slotrun.database;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.Disk;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Mutex;
import dev.slotrun.base.TrustedPaths;
import java.io.Closeable;
import java.io.IOException;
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
import org.sqlite.SQLiteErrorCode;

/**
 * One SQLite connection, shared by this process's threads. Other processes have their own, and wait their turn. Each
 * statement is prepared once and kept, so values go in as parameters.
 */
public final class Database implements AutoCloseable {
    /** More than the write-ahead log holds between two checkpoints, and some thousands of small commits. */
    private static final int RESERVE_BYTES = 6 << 20;

    private final Path file;
    private final Connection connection;
    private final Errors errors;
    private final Map<String, PreparedStatement> statements = new HashMap<>();
    private @Nullable Durability current;
    private boolean inTransaction;

    /** Makes a value of the current row. */
    public interface RowReader<T> {
        T read(ResultSet row) throws SQLException, IOException;
    }

    /** Whether a commit waits for the disk. Either kind survives the death of the process. */
    public enum Durability {
        SYNCED,
        /** Reaches the disk with the next synced commit. */
        DEFERRED
    }

    /** Makes the exception that the store's owner throws, for every failure here. */
    public interface Errors {
        /** The message names the file, the cause and the remedy. After a full disk, the same call may work later. */
        RuntimeException of(boolean diskFull, String message, @Nullable Exception cause);
    }

    private Database(Path file, Connection connection, Errors errors) {
        this.file = file;
        this.connection = connection;
        this.errors = errors;
    }

    /**
     * Opens a store, making it or bringing its format up to date. One of a later format is refused, and left alone.
     *
     * @param file in a folder that exists, and that only its owner can write: native code is loaded from there
     * @param migrations SQL scripts, of which entry N leads from format N to N + 1. A released one is never edited
     */
    @TrustedPaths(OWN)
    public static Database open(Path file, List<String> migrations, Errors errors) {
        Path absolute = file.toAbsolutePath();
        // SQLite does not wait its turn to switch a new file to WAL.
        // The lock file goes again, or one that root made would shut out the store's owner.
        try (Closeable _ = Mutex.lock(beside(absolute, ".lock"))::delete) {
            NativeLibrary.keepIn(Objects.requireNonNull(absolute.getParent()));
            Properties options = new Properties();
            // Or the driver matches every statement against a pattern, and follows each insert with a query.
            options.setProperty("jdbc.get_generated_keys", "false");
            // As a URI, so that a '?' in the path is not taken for the start of options.
            Connection connection = JDBC.createConnection("jdbc:sqlite:" + absolute.toUri(), options);
            try {
                var database = new Database(absolute, connection, errors);
                database.script("PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;");
                // Clears what a page no longer holds, which costs no write.
                database.script("PRAGMA secure_delete = FAST");
                database.migrate(migrations);
                return database;
            } catch (RuntimeException error) {
                connection.close();
                throw error;
            }
        } catch (IOException | SQLException error) {
            throw unusable(absolute, error, errors);
        }
    }

    /** Writes a store as it is at one moment to a new file, in whatever format it has. No writer waits for that. */
    @TrustedPaths(OWN)
    public static void copy(Path file, Path to) throws IOException {
        NativeLibrary.keepIn(Objects.requireNonNull(file.toAbsolutePath().getParent()));
        try (Connection connection = JDBC.createConnection(
                        "jdbc:sqlite:" + file.toAbsolutePath().toUri(), new Properties());
                Statement settings = connection.createStatement()) {
            settings.executeUpdate("PRAGMA busy_timeout = 60000");
            try (PreparedStatement vacuum = connection.prepareStatement("VACUUM INTO ?")) {
                vacuum.setString(1, to.toAbsolutePath().toString());
                vacuum.executeUpdate();
            }
        } catch (SQLException error) {
            throw new IOException(
                    "cannot copy the store %s (%s); check the disks".formatted(file, error.getMessage()), error);
        }
    }

    private void migrate(List<String> migrations) {
        int known = migrations.size();
        int found = query("PRAGMA user_version", row -> row.getInt(1)).getFirst();
        if (found > known) {
            throw errors.of(
                    false,
                    "%s has format %d, and this Slotrun knows formats up to %d; upgrade it, or use another --state-dir"
                            .formatted(file, found, known),
                    null);
        }
        for (int format = found; format < known; format++) {
            String sql = migrations.get(format) + "\nPRAGMA user_version = " + (format + 1) + ";";
            transaction(Durability.SYNCED, () -> script(sql));
        }
    }

    /** Commits all that {@code work} does, or nothing if it throws. Transactions do not nest. */
    public synchronized <T> T transaction(Durability durability, Supplier<T> work) {
        if (inTransaction) {
            // With no memory left, the last rollback itself may have failed.
            rollBack();
        }
        if (durability != current) {
            script(durability == Durability.SYNCED ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
            current = durability;
        }
        inTransaction = true;
        try {
            // Immediate, because a reader that turns writer fails at once instead of waiting for another process.
            update("BEGIN IMMEDIATE");
            T result = work.get();
            update("COMMIT");
            inTransaction = false;
            return result;
        } finally {
            if (inTransaction) {
                rollBack();
            }
        }
    }

    /** A transaction of one statement. Returns the number of rows changed. */
    public int commit(Durability durability, String sql, @Nullable Object... values) {
        return transaction(durability, () -> update(sql, values));
    }

    /** One statement of a {@link #transaction}. Returns the number of rows changed. */
    public synchronized int update(String sql, @Nullable Object... values) {
        try {
            return prepare(sql, values).executeUpdate();
        } catch (SQLException error) {
            throw failure(sql, error);
        }
    }

    public synchronized <T> List<T> query(String sql, RowReader<T> reader, @Nullable Object... values) {
        try (ResultSet rows = prepare(sql, values).executeQuery()) {
            List<T> found = new ArrayList<>();
            while (rows.next()) {
                found.add(reader.read(rows));
            }
            return found;
        } catch (SQLException error) {
            throw failure(sql, error);
        } catch (IOException error) {
            throw unusable(file, error, errors);
        }
    }

    /** For deletions that are to leave no trace in free pages or in the log. Writers wait while that is emptied. */
    public <T> T erasing(ScopedValue.CallableOp<T, IOException> deletions) throws IOException {
        var _ = query("PRAGMA secure_delete = ON", _ -> true);
        try {
            return deletions.call();
        } finally {
            var _ = query("PRAGMA secure_delete = FAST", _ -> true);
            var _ = query("PRAGMA wal_checkpoint(TRUNCATE)", _ -> true);
        }
    }

    /** Makes several reads with no write of this process between them. */
    public synchronized <T> T atOneMoment(Supplier<T> reads) {
        return reads.get();
    }

    /**
     * Keeps free pages in the database and its log at full length. SQLite writes into both before it asks the disk for
     * more, so it goes on when that is full; a spare file that was deleted then would go to whoever is filling the disk.
     * The store needs a table {@code reserve (zeros BLOB)}.
     */
    public synchronized void keepReserve() {
        long free = query(
                        "SELECT * FROM pragma_freelist_count, pragma_page_size", row -> row.getLong(1) * row.getLong(2))
                .getFirst();
        long log = FileStatus.find(beside(file, "-wal")).map(FileStatus::size).orElse(0L);
        if ((free < RESERVE_BYTES / 2 || log < RESERVE_BYTES) && Disk.hasRoom(file, 2L * RESERVE_BYTES)) {
            commit(Durability.DEFERRED, "INSERT INTO reserve VALUES (zeroblob(?))", RESERVE_BYTES);
            commit(Durability.DEFERRED, "DELETE FROM reserve");
        }
    }

    @Override
    public synchronized void close() {
        try {
            connection.close();
        } catch (SQLException error) {
            throw unusable(file, error, errors);
        }
    }

    private void rollBack() {
        try (Statement statement = connection.createStatement()) {
            statement.executeUpdate("ROLLBACK");
            inTransaction = false;
        } catch (SQLException alreadyRolledBack) {
            // As SQLite does by itself after some errors. If not, the next transaction tries again.
        }
    }

    private int script(String sql) {
        try (Statement statement = connection.createStatement()) {
            return statement.executeUpdate(sql);
        } catch (SQLException error) {
            throw unusable(file, error, errors);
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

    private RuntimeException failure(String sql, SQLException error) {
        // The driver finalizes a statement that has failed.
        statements.remove(sql);
        return unusable(file, error, errors);
    }

    private static RuntimeException unusable(Path file, Exception cause, Errors errors) {
        if ((cause instanceof SQLException refusal && refusal.getErrorCode() == SQLiteErrorCode.SQLITE_FULL.code)
                || Disk.isFull(file)) {
            return errors.of(true, Disk.full(file), cause);
        }
        return errors.of(
                false,
                "cannot use the store %s (%s); check its disk and permissions, or use another --state-dir"
                        .formatted(file, cause instanceof SQLException ? cause.getMessage() : cause),
                cause);
    }

    private static Path beside(Path file, String suffix) {
        return file.resolveSibling(file.getFileName() + suffix);
    }
}
