package dev.slotrun.relay.internal.store;

import static dev.slotrun.database.Database.Durability.DEFERRED;

import dev.slotrun.database.Database;
import dev.slotrun.relay.Runs;
import dev.slotrun.relay.spi.Outbox;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The callbacks of one docs folder's runs. Nothing here is synced: a power cut only has one sent again. */
public record StoredOutbox(Database database, String docs) implements Outbox {
    private static final String UNCHANGED =
            " WHERE id = ? AND finished_at = ? AND callback_tries = ? AND callback_due IS NOT NULL";

    @Override
    public List<Letter> due(int limit) {
        return database.query(
                """
                SELECT relay_id, id, user_id, callback_url, finished_at, callback_tries, callback_due FROM runs INDEXED BY runs_to_call_back
                WHERE docs = ? AND callback_due <= ? ORDER BY callback_due LIMIT ?""",
                row -> new Letter(
                        row.getString(1),
                        row.getString(2),
                        row.getString(3),
                        row.getString(4),
                        row.getLong(5),
                        row.getInt(6),
                        Instant.ofEpochMilli(row.getLong(7))),
                docs,
                System.currentTimeMillis(),
                limit);
    }

    @Override
    public Optional<Letter> take(Letter letter, Instant until) {
        int taken = database.commit(
                DEFERRED,
                "UPDATE runs SET callback_due = ?, callback_tries = callback_tries + 1" + UNCHANGED,
                until.toEpochMilli(),
                letter.runId(),
                letter.ending(),
                letter.tries());
        return taken == 0 ? Optional.empty() : Optional.of(letter.movedTo(until, letter.tries() + 1));
    }

    @Override
    public void postpone(Letter letter, Instant until, @Nullable String error) {
        database.commit(
                DEFERRED,
                "UPDATE runs SET callback_due = ?, callback_error = coalesce(?, callback_error)" + UNCHANGED,
                until.toEpochMilli(),
                error,
                letter.runId(),
                letter.ending(),
                letter.tries());
    }

    @Override
    public void settle(Letter letter, @Nullable String error) {
        database.commit(
                DEFERRED,
                "UPDATE runs SET callback_due = NULL, callback_error = ?" + UNCHANGED,
                error,
                letter.runId(),
                letter.ending(),
                letter.tries());
    }

    public Optional<Runs.Delivery> deliveryOf(String runId) {
        return database
                .query(
                        "SELECT callback_due IS NOT NULL, callback_tries, callback_error FROM runs WHERE id = ? AND callback_url IS NOT NULL AND finished_at IS NOT NULL",
                        row -> new Runs.Delivery(
                                row.getBoolean(1)
                                        ? Runs.Delivery.State.PENDING
                                        : row.getString(3) == null
                                                ? Runs.Delivery.State.DELIVERED
                                                : Runs.Delivery.State.FAILED,
                                row.getInt(2),
                                row.getString(3)),
                        runId)
                .stream()
                .findFirst();
    }
}
