package dev.slotrun.relay.internal.store;

import static dev.slotrun.database.Database.Durability.DEFERRED;
import static dev.slotrun.database.Database.Durability.SYNCED;
import static dev.slotrun.relay.internal.store.RunStore.SELECT_RUN;

import dev.slotrun.database.Database;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The runs that services on one docs folder have accepted. Each query follows an index, however many are stored. */
public final class ServedRuns {
    private static final String UNTRIMMED = "WHERE docs = ? AND user_id = ? AND bytes IS NOT NULL AND trimmed = 0 ";

    private final Database database;
    private final String docs;

    ServedRuns(Database database, Path docs) {
        this.database = database;
        this.docs = docs.toString();
    }

    public Optional<StoredRun> find(String relayId, String id) {
        return runs("WHERE id = ? AND +docs = ? AND +relay_id = ?", id, docs, relayId).stream()
                .findFirst();
    }

    public Optional<StoredRun> withKey(String relayId, String user, String key) {
        return runs("WHERE docs = ? AND relay_id = ? AND user_id = ? AND call_key = ?", docs, relayId, user, key)
                .stream()
                .findFirst();
    }

    /** Newest first, from below the run number {@code before}. */
    public List<StoredRun> page(String relayId, @Nullable String user, long before, int limit) {
        String rest = "AND number < ? ORDER BY number DESC LIMIT ?";
        return user == null
                ? runs("INDEXED BY runs_by_relay WHERE docs = ? AND relay_id = ? " + rest, docs, relayId, before, limit)
                : runs(
                        "INDEXED BY runs_by_user WHERE docs = ? AND relay_id = ? AND user_id = ? " + rest,
                        docs,
                        relayId,
                        user,
                        before,
                        limit);
    }

    /** Oldest first. */
    public List<StoredRun> unfinished() {
        return runs("INDEXED BY runs_by_end WHERE docs = ? AND finished_at IS NULL ORDER BY number", docs);
    }

    public List<StoredRun> unfinishedOf(String user) {
        return runs("INDEXED BY runs_by_end WHERE docs = ? AND finished_at IS NULL AND user_id = ?", docs, user);
    }

    /** It looks at every user's runs, as do the next two. */
    public List<StoredRun> resumableOf(String user) {
        return runs("WHERE +docs = ? AND +user_id = ? AND status IN ('FAILED', 'STOPPED')", docs, user);
    }

    public List<StoredRun> of(String user, long after, int limit) {
        return runs(
                "WHERE number > ? AND +docs = ? AND +user_id = ? ORDER BY number LIMIT ?", after, docs, user, limit);
    }

    /** One run of each release that has any after that number. Of those, it is the newest. */
    public List<StoredRun> newestOfEachRelease(long after) {
        return runs(
                "WHERE number IN (SELECT max(number) FROM runs WHERE number > ? AND +docs = ? GROUP BY workspace, version)",
                after,
                docs);
    }

    public void forgetUsageOf(String user) {
        database.commit(SYNCED, "DELETE FROM usage WHERE docs = ? AND user_id = ? AND bytes = 0", docs, user);
    }

    /** Whoever drives the run, now or after a restart, ends it as stopped. */
    public void askToStop(StoredRun run) {
        database.commit(SYNCED, "UPDATE runs SET stopping = 1 WHERE number = ? AND finished_at IS NULL", run.number());
    }

    public List<StoredRun> unmeasured(int limit) {
        return runs(
                "INDEXED BY runs_unmeasured WHERE docs = ? AND finished_at IS NOT NULL AND bytes IS NULL LIMIT ?",
                docs,
                limit);
    }

    /** Charges each run for its files, as given, and its rows. One that was resumed since it was read is left out. */
    public void setSizes(Map<StoredRun, Long> files) {
        database.transaction(DEFERRED, () -> {
            files.forEach(this::setSize);
            return files.size();
        });
    }

    /** Until it is measured: its input, or what it took when it last ended. */
    public long chargeOf(StoredRun run) {
        return database.query(
                        "SELECT total(input_bytes) FROM runs WHERE number = ?", row -> row.getLong(1), run.number())
                .getFirst();
    }

    /** As {@link #setSizes}, for a run that has lost all but its input and its result. */
    public void setTrimmed(StoredRun run, long files) {
        database.transaction(DEFERRED, () -> {
            if (database.update(
                            "UPDATE runs SET trimmed = 1 WHERE number = ? AND finished_at = ?",
                            run.number(),
                            endOf(run))
                    > 0) {
                database.update("UPDATE attempts SET prompt = NULL WHERE run = ?", run.number());
            }
            return setSize(run, files);
        });
    }

    private int setSize(StoredRun run, long files) {
        return database.update("""
                UPDATE runs SET bytes = ? + 1024 + coalesce(length(input), 0) + (
                    SELECT coalesce(sum(128 + coalesce(length(result), 0) + coalesce(octet_length(prompt), 0)
                                            + coalesce(octet_length(error), 0)), 0)
                    FROM attempts WHERE run = runs.number)
                WHERE number = ? AND finished_at = ?""", files, run.number(), endOf(run));
    }

    public long sizeOf(String user) {
        return database.query(
                        "SELECT total(bytes) FROM usage WHERE docs = ? AND user_id = ?",
                        row -> row.getLong(1),
                        docs,
                        user)
                .getFirst();
    }

    public List<String> usersAbove(long bytes) {
        return database.query(
                "SELECT user_id FROM usage WHERE docs = ? AND bytes > ?", row -> row.getString(1), docs, bytes);
    }

    /** A user's measured runs that are not trimmed and take more than this each. */
    public List<StoredRun> untrimmedAbove(String user, long bytes, int limit) {
        return runs(
                "INDEXED BY runs_untrimmed_by_size " + UNTRIMMED + "AND bytes > ? LIMIT ?", docs, user, bytes, limit);
    }

    /** A user's measured runs that are not trimmed. Those that ended first come first. */
    public List<StoredRun> untrimmed(String user, int limit) {
        return runs(
                "INDEXED BY runs_untrimmed_by_end " + UNTRIMMED + "ORDER BY finished_at LIMIT ?", docs, user, limit);
    }

    /** Those that ended first come first. */
    public List<StoredRun> endedBefore(Instant time, int limit) {
        return runs(
                "INDEXED BY runs_by_end WHERE docs = ? AND finished_at < ? ORDER BY finished_at LIMIT ?",
                docs,
                time.toEpochMilli(),
                limit);
    }

    /** Forgets runs that have not been resumed since they were read. Their folders become {@link #leftovers}. */
    public void drop(List<StoredRun> runs) {
        // Synced, or a power cut could bring back a run whose files are gone.
        database.transaction(SYNCED, () -> {
            for (StoredRun run : runs) {
                if (database.update("DELETE FROM runs WHERE number = ? AND finished_at = ?", run.number(), endOf(run))
                        > 0) {
                    addLeftover(run.folder().root());
                }
            }
            return runs.size();
        });
    }

    /** Call before a run's folder is made. It is a leftover until the run is recorded, so a kill cannot strand it. */
    public void expect(Path folder) {
        database.transaction(DEFERRED, () -> addLeftover(folder));
    }

    private int addLeftover(Path folder) {
        return database.update("INSERT OR IGNORE INTO leftovers VALUES (?, ?)", folder.toString(), docs);
    }

    public boolean isLeftover(Path folder) {
        return !database.query("SELECT 1 FROM leftovers WHERE folder = ?", _ -> true, folder.toString())
                .isEmpty();
    }

    /** Whether a folder among those of the runs is a run's or a leftover. One query, since it turns from one into the other. */
    public boolean accountsFor(Path folder) {
        return !database.query(
                        "SELECT 1 FROM runs WHERE id = ? AND +docs = ? UNION ALL SELECT 1 FROM leftovers WHERE folder = ?",
                        _ -> true,
                        String.valueOf(folder.getFileName()),
                        docs,
                        folder.toString())
                .isEmpty();
    }

    public List<Path> leftovers() {
        return database.query("SELECT folder FROM leftovers WHERE docs = ?", row -> Path.of(row.getString(1)), docs);
    }

    public void removed(Path leftover) {
        database.commit(DEFERRED, "DELETE FROM leftovers WHERE folder = ?", leftover.toString());
    }

    private List<StoredRun> runs(String rest, Object... values) {
        return database.query(SELECT_RUN + rest, RunStore::run, values);
    }

    private static @Nullable Long endOf(StoredRun run) {
        return run.finishedAt() == null ? null : run.finishedAt().toEpochMilli();
    }
}
