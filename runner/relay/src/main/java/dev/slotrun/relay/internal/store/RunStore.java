package dev.slotrun.relay.internal.store;

import static dev.slotrun.relay.internal.store.Database.Durability.DEFERRED;
import static dev.slotrun.relay.internal.store.Database.Durability.SYNCED;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.stream.Collectors.joining;

import dev.slotrun.relay.Relay;
import dev.slotrun.relay.internal.node.Failure;
import dev.slotrun.relay.internal.plan.ValueText;
import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Runs, their nodes and their attempts, in SQLite. Safe for many threads and for several processes. A process opens
 * one store on a state folder: closing a second would drop the first one's claims, as POSIX locks do.
 */
public final class RunStore implements AutoCloseable {
    private final Path folder;
    private final Database database;

    /** Byte 0 is locked while the store is opened, and byte N while run N is driven. The kernel frees both. */
    private final FileChannel locks;

    private RunStore(Path folder, Database database, FileChannel locks) {
        this.folder = folder;
        this.database = database;
        this.locks = locks;
    }

    /** Opens the store in a state folder, making it or bringing its format up to date. */
    public static RunStore open(Path stateDir) {
        Path folder = stateDir.toAbsolutePath().resolve("relays");
        try {
            Files.createDirectories(
                    folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
            FileChannel locks = FileChannel.open(folder.resolve("runs.lock"), CREATE, WRITE);
            try (FileLock _ = locks.lock(0, 1, false)) {
                NativeLibrary.keepIn(folder);
                return new RunStore(folder, new Database(folder.resolve("runs.db")), locks);
            } catch (IOException | SQLException | RuntimeException error) {
                locks.close();
                throw error;
            }
        } catch (IOException | SQLException error) {
            throw Database.unusable(folder, error);
        }
    }

    /** Records a run whose folder is on disk. Once this returns, the run survives a power cut. */
    public StoredRun create(String id, Relay relay, Path workspace, String user) {
        return database.transaction(
                SYNCED,
                () -> database.query(
                                """
                        INSERT INTO runs (id, relay_id, workspace, user_id, fingerprint, status, started_at)
                        VALUES (?, ?, ?, ?, ?, 'RUNNING', ?) RETURNING *""",
                                RunStore::run,
                                id,
                                relay.manifest().id(),
                                workspace.toString(),
                                user,
                                relay.plan().fingerprint(),
                                now())
                        .getFirst());
    }

    public Optional<StoredRun> find(String id) {
        return database.query("SELECT * FROM runs WHERE id = ?", RunStore::run, id).stream()
                .findFirst();
    }

    /** The newest runs of a workspace that have not completed, newest first. */
    public List<StoredRun> unfinished(Path workspace, int limit) {
        return database.query(
                "SELECT * FROM runs WHERE workspace = ? AND status != 'COMPLETED' ORDER BY number DESC LIMIT ?",
                RunStore::run,
                workspace.toString(),
                limit);
    }

    /** The sole right to drive a run, until it is closed or the process dies; nothing if someone else has it. */
    public Optional<Closeable> claim(StoredRun run) {
        try {
            FileLock lock = locks.tryLock(run.number(), 1, false);
            return lock == null ? Optional.empty() : Optional.of(lock::release);
        } catch (OverlappingFileLockException heldInThisProcess) {
            return Optional.empty();
        } catch (IOException error) {
            throw Database.unusable(folder, error);
        }
    }

    /**
     * Makes a claimed run ready to go on. An attempt that a crash cut off is closed and not counted. A run that had
     * failed or was stopped gets its attempts anew.
     */
    public void reopen(StoredRun run) {
        database.transaction(DEFERRED, () -> {
            database.update("""
                    UPDATE attempts SET finished_at = ?, outcome = 'LOST', error = 'Slotrun ended during this attempt'
                    WHERE run = ? AND outcome IS NULL""", now(), run.number());
            if (run.status() != StoredRun.Status.RUNNING) {
                database.update("UPDATE nodes SET failures = 0 WHERE run = ? AND route IS NULL", run.number());
            }
            return database.update(
                    "UPDATE runs SET status = 'RUNNING', error = NULL, finished_at = NULL WHERE number = ?",
                    run.number());
        });
    }

    public StoredRun finish(StoredRun run, StoredRun.Status status, @Nullable String error) {
        return database.transaction(
                SYNCED,
                () -> database.query(
                                "UPDATE runs SET status = ?, error = ?, finished_at = ? WHERE number = ? RETURNING *",
                                RunStore::run,
                                status.name(),
                                error,
                                now(),
                                run.number())
                        .getFirst());
    }

    /** From the id of each finished node to the route that it took: what {@code Flow.next} asks for. */
    public Map<String, String> finishedNodes(StoredRun run) {
        Map<String, String> routes = new HashMap<>();
        database.query(
                        "SELECT id, route FROM nodes WHERE run = ? AND route IS NOT NULL",
                        row -> Map.entry(row.getString(1), row.getString(2)),
                        run.number())
                .forEach(node -> routes.put(node.getKey(), node.getValue()));
        return routes;
    }

    /** Returns the new attempt's number. */
    public int startAttempt(StoredRun run, String nodeId) {
        return database.transaction(DEFERRED, () -> {
            int number = database.query("""
                            INSERT INTO nodes (run, id, attempts) VALUES (?, ?, 1)
                            ON CONFLICT DO UPDATE SET attempts = attempts + 1 RETURNING attempts""", row -> row.getInt(1), run.number(), nodeId)
                    .getFirst();
            database.update(
                    "INSERT INTO attempts (run, node, number, started_at) VALUES (?, ?, ?, ?)",
                    run.number(),
                    nodeId,
                    number,
                    now());
            return number;
        });
    }

    public void savePrompt(StoredRun run, String nodeId, int attempt, String system, List<String> messages) {
        String prompt = "{\"system\":%s,\"messages\":[%s]}"
                .formatted(
                        ValueText.quoted(system),
                        messages.stream().map(ValueText::quoted).collect(joining(",")));
        database.transaction(
                DEFERRED,
                () -> database.update(
                        "UPDATE attempts SET prompt = ? WHERE run = ? AND node = ? AND number = ?",
                        prompt,
                        run.number(),
                        nodeId,
                        attempt));
    }

    /** Call this only once the node's files are durable: from here on the node never runs again. */
    public void finishNode(StoredRun run, String nodeId, int attempt, String route) {
        database.transaction(SYNCED, () -> {
            endAttempt(run, nodeId, attempt, "DONE", null);
            return database.update("UPDATE nodes SET route = ? WHERE run = ? AND id = ?", route, run.number(), nodeId);
        });
    }

    /** Returns how many of the node's failures now count toward its {@code max_attempts}. */
    public int failAttempt(StoredRun run, String nodeId, int attempt, Failure failure) {
        return database.transaction(SYNCED, () -> {
            endAttempt(run, nodeId, attempt, failure.kind().name(), failure.message());
            return database.query(
                            "UPDATE nodes SET failures = failures + ? WHERE run = ? AND id = ? RETURNING failures",
                            row -> row.getInt(1),
                            failure.kind().usesAnAttempt() ? 1 : 0,
                            run.number(),
                            nodeId)
                    .getFirst();
        });
    }

    /** Every attempt of a run, in the order in which they started. */
    public List<StoredAttempt> attempts(StoredRun run) {
        return database.query("SELECT * FROM attempts WHERE run = ? ORDER BY rowid", RunStore::attempt, run.number());
    }

    private void endAttempt(StoredRun run, String nodeId, int attempt, String outcome, @Nullable String error) {
        database.update(
                "UPDATE attempts SET finished_at = ?, outcome = ?, error = ? WHERE run = ? AND node = ? AND number = ?",
                now(),
                outcome,
                error,
                run.number(),
                nodeId,
                attempt);
    }

    private static StoredRun run(ResultSet row) throws SQLException {
        return new StoredRun(
                row.getLong("number"),
                row.getString("id"),
                row.getString("relay_id"),
                Path.of(row.getString("workspace")),
                row.getString("user_id"),
                row.getString("fingerprint"),
                StoredRun.Status.valueOf(row.getString("status")),
                row.getString("error"),
                Instant.ofEpochMilli(row.getLong("started_at")),
                finishedAt(row));
    }

    private static StoredAttempt attempt(ResultSet row) throws SQLException {
        String error = row.getString("error");
        return new StoredAttempt(
                row.getString("node"),
                row.getInt("number"),
                Instant.ofEpochMilli(row.getLong("started_at")),
                finishedAt(row),
                error == null ? null : new Failure(Failure.Kind.valueOf(row.getString("outcome")), error, 0),
                row.getString("prompt"));
    }

    private static @Nullable Instant finishedAt(ResultSet row) throws SQLException {
        long millis = row.getLong("finished_at");
        return row.wasNull() ? null : Instant.ofEpochMilli(millis);
    }

    private static long now() {
        return System.currentTimeMillis();
    }

    @Override
    public void close() {
        try (locks) {
            database.close();
        } catch (IOException error) {
            throw Database.unusable(folder, error);
        }
    }
}
