package dev.slotrun.relay.internal.store;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static dev.slotrun.database.Database.Durability.DEFERRED;
import static dev.slotrun.database.Database.Durability.SYNCED;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Json;
import dev.slotrun.base.Disk;
import dev.slotrun.base.Leases;
import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.database.Database;
import dev.slotrun.models.Tokens;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RunState.NodeAttempt;
import dev.slotrun.relay.spi.RunFolder;
import java.io.Closeable;
import java.io.IOException;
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
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Runs, their nodes and their attempts, in SQLite. Safe for many threads and for several processes.
 */
public final class RunStore implements AutoCloseable {
    /** An input or a result up to this size is kept in its row. */
    public static final int LARGEST_KEPT_VALUE = 16 << 10;

    private static final String COLUMNS = """
            number, id, relay_id, workspace, user_id, fingerprint, status, error, started_at, finished_at, stopping,
            bytes, docs, version, function, call_key, digest, folder""";
    static final String SELECT_RUN = "SELECT " + COLUMNS + " FROM runs ";
    private static final String INSERT_RUN = """
            INSERT INTO runs (id, relay_id, workspace, user_id, fingerprint, status, started_at,
                              docs, version, function, call_key, digest, input, folder, input_bytes)
            VALUES (?, ?, ?, ?, ?, 'RUNNING', ?, ?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (docs, relay_id, user_id, call_key) WHERE docs IS NOT NULL DO NOTHING
            RETURNING
            """ + COLUMNS;
    private static final long FOLDER_CLAIMS = 1L << 48;
    private static final String ONE_ATTEMPT = " WHERE run = ? AND node = ? AND number = ?";

    private final Path folder;
    private final Database database;

    /** Number N is held while run N is driven. */
    private final Leases claims;

    @TrustedPaths(OWN)
    private RunStore(Path folder) {
        this.folder = folder;
        var migrations = Stream.of("1.sql", "2.sql", "3.sql", "4.sql")
                .map(name -> Text.resource(RunStore.class, name))
                .toList();
        this.database = Database.open(folder.resolve("runs.db"), migrations, RunStore::error);
        this.claims = new Leases(folder.resolve("runs.lock"));
    }

    /** Opens the store in a state folder, making it or bringing its format up to date. */
    @TrustedPaths(OWN)
    public static RunStore open(Path stateDir) {
        Path folder = stateDir.toAbsolutePath().resolve("relays");
        try {
            return new RunStore(Files.createDirectories(
                    folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------"))));
        } catch (IOException error) {
            throw unusable(folder, error);
        }
    }

    private static RelayException error(boolean diskFull, String message, @Nullable Exception cause) {
        return new RelayException(
                diskFull ? RelayException.Reason.UNAVAILABLE : RelayException.Reason.STORAGE, message, cause);
    }

    private static RelayException unusable(Path folder, IOException cause) {
        String message = "cannot use the run store %s (%s); check its disk and permissions, or use another --state-dir"
                .formatted(folder, cause);
        return Disk.isFull(folder) ? error(true, Disk.full(folder), cause) : error(false, message, cause);
    }

    /** What is known of a run before it is recorded. */
    public record NewRun(
            String id,
            String relayId,
            Path workspace,
            RunFolder folder,
            long inputBytes,
            String user,
            String fingerprint,
            StoredRun.@Nullable Call call) {}

    /**
     * Records a run, or nothing if its call's key is taken. Once this returns, the run survives a power cut.
     *
     * @param input null if it is too large to keep here, and is synced in the run's folder
     */
    public Optional<StoredRun> create(NewRun run, @Nullable Json input) {
        Optional<StoredRun.Call> call = Optional.ofNullable(run.call());
        return database.transaction(SYNCED, () -> {
            Optional<StoredRun> created = database
                    .query(
                            INSERT_RUN,
                            RunStore::run,
                            run.id(),
                            run.relayId(),
                            run.workspace().toString(),
                            run.user(),
                            run.fingerprint(),
                            now(),
                            call.map(made -> made.docs().toString()).orElse(null),
                            call.map(StoredRun.Call::version).orElse(null),
                            call.map(StoredRun.Call::function).orElse(null),
                            call.map(StoredRun.Call::key).orElse(null),
                            call.map(StoredRun.Call::digest).orElse(null),
                            input == null ? null : input.toBytes(),
                            run.folder().root().toString(),
                            run.inputBytes())
                    .stream()
                    .findFirst();
            if (created.isPresent()) {
                database.update(
                        "DELETE FROM leftovers WHERE folder = ?",
                        run.folder().root().toString());
            }
            return created;
        });
    }

    /** Runs of format 1 whose folders are as it left them: those of one service, or with null the command line's. */
    List<StoredRun> unmended(@Nullable Path docs, int limit) {
        return database.query(
                SELECT_RUN + "INDEXED BY runs_unmended WHERE folder IS NULL AND docs IS ? LIMIT ?",
                RunStore::run,
                docs == null ? null : docs.toString(),
                limit);
    }

    void setFolders(Map<StoredRun, RunFolder> folders) {
        database.transaction(SYNCED, () -> {
            folders.forEach((run, folder) -> database.update(
                    "UPDATE runs SET folder = ? WHERE number = ?", folder.root().toString(), run.number()));
            return folders.size();
        });
    }

    /** Sets room aside, so that runs can be recorded, stopped and removed on a full disk. */
    public void keepReserve() {
        database.keepReserve();
    }

    public Optional<StoredRun> find(String id) {
        return database.query(SELECT_RUN + "WHERE id = ?", RunStore::run, id).stream()
                .findFirst();
    }

    /** The command line's newest runs in a workspace that have not completed, newest first. */
    public List<StoredRun> unfinished(Path workspace, int limit) {
        return database.query(
                SELECT_RUN
                        + "WHERE workspace = ? AND docs IS NULL AND status != 'COMPLETED' ORDER BY number DESC LIMIT ?",
                RunStore::run,
                workspace.toString(),
                limit);
    }

    public ServedRuns servedFrom(Path docs) {
        return new ServedRuns(database, docs);
    }

    /** What these delete is overwritten. */
    public <T> T erasing(ScopedValue.CallableOp<T, IOException> deletions) throws IOException {
        return database.erasing(deletions);
    }

    public Relocation relocation() {
        return new Relocation(database, folder);
    }

    /** Keeps a release from being removed while a run of it is recorded. */
    public Closeable keepRelease(Path copy) throws IOException {
        return claims.share(copy.toString());
    }

    /** The right to remove a release; nothing while a run of it is being recorded. */
    public Optional<Closeable> claimRelease(Path copy) throws IOException {
        return claims.tryTake(copy.toString());
    }

    /** Makes several reads with no write of this process between them. */
    public <T> T atOneMoment(Supplier<T> reads) {
        return database.atOneMoment(reads);
    }

    /** The sole right to drive a run, until it is closed or the process dies; nothing if someone else has it. */
    public Optional<Closeable> claim(StoredRun run) {
        return claim(run.number());
    }

    /** As above, for a folder that has no run: the right to make one of it, or to remove it. */
    public Optional<Closeable> claim(Path folder) {
        return claim(FOLDER_CLAIMS + Integer.toUnsignedLong(folder.toString().hashCode()));
    }

    private Optional<Closeable> claim(long position) {
        try {
            return claims.tryTake(position);
        } catch (IOException error) {
            throw unusable(folder, error);
        }
    }

    /** Makes a failed or stopped run unfinished again, with its attempts anew. False for any other run. */
    public boolean resume(StoredRun run) {
        return database.transaction(SYNCED, () -> {
            int resumed = database.update("""
                    UPDATE runs SET status = 'RUNNING', error = NULL, finished_at = NULL, stopping = 0, bytes = NULL,
                                    input_bytes = coalesce(bytes, input_bytes), trimmed = 0
                    WHERE number = ? AND status IN ('FAILED', 'STOPPED')""", run.number());
            if (resumed > 0) {
                database.update("UPDATE attempts SET counted = 0 WHERE run = ?", run.number());
            }
            return resumed > 0;
        });
    }

    public StoredRun finish(StoredRun run, StoredRun.Status status, @Nullable String error) {
        return database.transaction(SYNCED, () -> {
            closeCutOff(run);
            return database.query(
                            "UPDATE runs SET status = ?, error = ?, finished_at = ? WHERE number = ? RETURNING "
                                    + COLUMNS,
                            RunStore::run,
                            status.name(),
                            error,
                            now(),
                            run.number())
                    .getFirst();
        });
    }

    /** From the id of each finished node to the route that it took: what {@code Flow.next} asks for. */
    public Map<String, String> finishedNodes(StoredRun run) {
        Map<String, String> routes = new HashMap<>();
        database.query(
                        "SELECT node, route FROM attempts WHERE run = ? AND route IS NOT NULL",
                        row -> Map.entry(row.getString(1), row.getString(2)),
                        run.number())
                .forEach(node -> routes.put(node.getKey(), node.getValue()));
        return routes;
    }

    /** Returns the new attempt's number. */
    public int startAttempt(StoredRun run, String nodeId) {
        return database.transaction(DEFERRED, () -> {
            int number = database.query(
                            "SELECT count(*) + 1 FROM attempts WHERE run = ? AND node = ?",
                            row -> row.getInt(1),
                            run.number(),
                            nodeId)
                    .getFirst();
            if (number > 1) {
                closeCutOff(run);
            }
            database.update(
                    "INSERT INTO attempts (run, node, number, started_at) VALUES (?, ?, ?, ?)",
                    run.number(),
                    nodeId,
                    number,
                    now());
            return number;
        });
    }

    public void savePrompt(StoredRun run, String nodeId, int attempt, byte[] json) {
        String prompt = new String(json, UTF_8);
        database.commit(
                DEFERRED, "UPDATE attempts SET prompt = ?" + ONE_ATTEMPT, prompt, run.number(), nodeId, attempt);
    }

    public void addTokens(StoredRun run, String nodeId, int attempt, Tokens call) {
        database.commit(
                DEFERRED,
                "UPDATE attempts SET tokens = json_insert(coalesce(tokens, '[]'), '$[#]', json_array(?, ?, ?))"
                        + ONE_ATTEMPT,
                call.input(),
                call.cachedInput(),
                call.output(),
                run.number(),
                nodeId,
                attempt);
    }

    /**
     * From here on the node never runs again.
     *
     * @param result its one small file; null if it has no files, or they are synced
     * @param sync false if a synced commit follows before anything else runs
     */
    public void finishNode(
            StoredRun run, String nodeId, int attempt, String route, @Nullable Json result, boolean sync) {
        database.commit(
                sync ? SYNCED : DEFERRED,
                "UPDATE attempts SET finished_at = ?, outcome = 'DONE', route = ?, result = ?" + ONE_ATTEMPT,
                now(),
                route,
                result == null ? null : result.toBytes(),
                run.number(),
                nodeId,
                attempt);
    }

    /** Returns how many of the node's failures now count toward its {@code max_attempts}. */
    public int failAttempt(StoredRun run, String nodeId, int attempt, Failure failure) {
        return database.transaction(SYNCED, () -> {
            database.update(
                    "UPDATE attempts SET finished_at = ?, outcome = ?, error = ?, counted = ?" + ONE_ATTEMPT,
                    now(),
                    failure.kind().name(),
                    failure.message(),
                    failure.kind().usesAnAttempt() ? 1 : 0,
                    run.number(),
                    nodeId,
                    attempt);
            return database.query(
                            "SELECT sum(counted) FROM attempts WHERE run = ? AND node = ?",
                            row -> row.getInt(1),
                            run.number(),
                            nodeId)
                    .getFirst();
        });
    }

    /** Every attempt of a run, in the order in which they started. */
    public List<NodeAttempt> attempts(StoredRun run) {
        return database.query("""
                SELECT node, number, started_at, finished_at, outcome, route, error, tokens
                FROM attempts WHERE run = ? ORDER BY rowid""", RunStore::attempt, run.number());
    }

    /** The run's input, if it was small enough to keep. */
    public Optional<Json> input(StoredRun run) {
        return value("SELECT input FROM runs WHERE number = ? AND input IS NOT NULL", run.number());
    }

    /** A finished node's value, if it was kept. */
    public Optional<Json> result(StoredRun run, String nodeId) {
        return value(
                "SELECT result FROM attempts WHERE run = ? AND node = ? AND result IS NOT NULL", run.number(), nodeId);
    }

    /** An agent's {@code {"system", "messages"}}, masked. */
    public Optional<Json> prompt(StoredRun run, String nodeId, int attempt) {
        return value(
                "SELECT prompt FROM attempts" + ONE_ATTEMPT + " AND prompt IS NOT NULL", run.number(), nodeId, attempt);
    }

    private Optional<Json> value(String sql, Object... values) {
        return database.query(sql, row -> row.getBytes(1), values).stream()
                .findFirst()
                .map(Json::parse);
    }

    /** An attempt that a crash cut off uses up none. */
    private void closeCutOff(StoredRun run) {
        database.update("""
                UPDATE attempts SET finished_at = ?, outcome = 'LOST', error = 'Slotrun ended during this attempt'
                WHERE run = ? AND outcome IS NULL""", now(), run.number());
    }

    /** By position, in the order of {@link #COLUMNS}: the driver would look each name up anew for every query. */
    static StoredRun run(ResultSet row) throws SQLException {
        String docs = row.getString(13);
        Path workspace = Path.of(row.getString(4));
        String folder = row.getString(18);
        return new StoredRun(
                row.getLong(1),
                row.getString(2),
                row.getString(3),
                workspace,
                folder == null ? StoredRun.inWorkspace(workspace, row.getString(2)) : new RunFolder(Path.of(folder)),
                row.getString(5),
                row.getString(6),
                StoredRun.Status.valueOf(row.getString(7)),
                row.getString(8),
                Instant.ofEpochMilli(row.getLong(9)),
                time(row, 10),
                row.getBoolean(11),
                row.getLong(12),
                docs == null
                        ? null
                        : new StoredRun.Call(
                                Path.of(docs),
                                row.getString(14),
                                row.getString(15),
                                row.getString(16),
                                row.getString(17)));
    }

    private static NodeAttempt attempt(ResultSet row) throws SQLException {
        String error = row.getString(7);
        return new NodeAttempt(
                row.getString(1),
                row.getInt(2),
                Instant.ofEpochMilli(row.getLong(3)),
                time(row, 4),
                row.getString(6),
                error == null ? null : new Failure(Failure.Kind.valueOf(row.getString(5)), error, 0),
                calls(row.getString(8)));
    }

    private static List<Tokens> calls(@Nullable String stored) {
        return stored == null
                ? List.of()
                : Stream.of(Json.parse(stored).as(long[][].class))
                        .map(counts -> new Tokens(counts[0], counts[1], counts[2]))
                        .toList();
    }

    private static @Nullable Instant time(ResultSet row, int column) throws SQLException {
        long millis = row.getLong(column);
        return row.wasNull() ? null : Instant.ofEpochMilli(millis);
    }

    private static long now() {
        return System.currentTimeMillis();
    }

    @Override
    public void close() {
        database.close();
    }
}
