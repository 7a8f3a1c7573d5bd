package dev.slotrun.relay.internal.store;

import static dev.slotrun.database.Database.Durability.SYNCED;

import dev.slotrun.database.Database;
import dev.slotrun.relay.spi.Ticks;
import java.util.Optional;

/** How far the schedules of one docs folder have come. */
public record StoredTicks(Database database, String docs) implements Ticks {
    @Override
    public Optional<Mark> read(String relayId, String scheduleId) {
        return database
                .query(
                        "SELECT rule, at FROM ticks WHERE docs = ? AND relay_id = ? AND schedule = ?",
                        row -> new Mark(row.getString(1), row.getLong(2)),
                        docs,
                        relayId,
                        scheduleId)
                .stream()
                .findFirst();
    }

    @Override
    public void write(String relayId, String scheduleId, Mark mark) {
        database.commit(
                SYNCED,
                "INSERT OR REPLACE INTO ticks VALUES (?, ?, ?, ?, ?)",
                docs,
                relayId,
                scheduleId,
                mark.rule(),
                mark.at());
    }
}
