package dev.slotrun.relay.internal.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Path;
import java.sql.SQLException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DatabaseTest {
    @Test
    void anErrorLeavesNoTransactionOpen(@TempDir Path folder) throws IOException, SQLException {
        try (Database database = new Database(folder.resolve("runs.db"))) {
            assertThatThrownBy(() -> database.transaction(Database.Durability.SYNCED, () -> {
                        database.update("INSERT INTO leftovers VALUES ('half', 'done')");
                        throw new OutOfMemoryError();
                    }))
                    .isInstanceOf(OutOfMemoryError.class);
            database.transaction(
                    Database.Durability.DEFERRED,
                    () -> database.update("INSERT INTO leftovers VALUES ('whole', 'done')"));
            assertThat(database.query("SELECT folder FROM leftovers", row -> row.getString(1)))
                    .containsExactly("whole");
        }
    }
}
