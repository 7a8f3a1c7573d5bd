package dev.slotrun.database;

import static dev.slotrun.database.Database.Durability.DEFERRED;
import static dev.slotrun.database.Database.Durability.SYNCED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DatabaseTest {
    private static final String FIRST = "CREATE TABLE notes (text TEXT UNIQUE); INSERT INTO notes VALUES ('first');";
    private static final String SECOND = "INSERT INTO notes VALUES ('second');";

    @TempDir
    Path folder;

    private Database open(String... migrations) {
        return Database.open(
                folder.resolve("état ?x=1 #.db"),
                List.of(migrations),
                (full, message, cause) -> new IllegalStateException((full ? "FULL " : "OTHER ") + message, cause));
    }

    private static List<String> notes(Database database) {
        return database.query("SELECT text FROM notes ORDER BY rowid", row -> row.getString(1));
    }

    @Test
    void eachMigrationRunsOnceHoweverManyOpenTheStore() {
        IntStream.range(0, 4).parallel().forEach(_ -> open(FIRST).close());
        try (Database database = open(FIRST, SECOND)) {
            assertThat(notes(database)).containsExactly("first", "second");
        }
    }

    @Test
    void aMigrationThatFailsLeavesNothing() {
        assertThatThrownBy(() -> open(FIRST, SECOND + "nonsense;")).hasMessageContaining("nonsense");
        try (Database database = open(FIRST)) {
            assertThat(notes(database)).containsExactly("first");
        }
    }

    @Test
    void aNewerOrDamagedStoreIsRefusedAndLeftAlone() throws IOException {
        open(FIRST, SECOND).close();
        assertThatThrownBy(() -> open(FIRST)).hasMessageContainingAll("has format 2", "up to 1", "upgrade it");
        Path file = Files.writeString(folder.resolve("état ?x=1 #.db"), "no database".repeat(100));
        assertThatThrownBy(() -> open(FIRST)).hasMessageStartingWith("OTHER cannot use the store " + file);
        assertThat(file).hasContent("no database".repeat(100));
    }

    @Test
    void anErrorLeavesNoTransactionOpen() {
        try (Database database = open(FIRST)) {
            assertThatThrownBy(() -> database.transaction(SYNCED, () -> {
                        database.update("INSERT INTO notes VALUES ('half')");
                        throw new OutOfMemoryError();
                    }))
                    .isInstanceOf(OutOfMemoryError.class);
            database.commit(DEFERRED, "INSERT INTO notes VALUES (?)", "whole");
            assertThat(notes(database)).containsExactly("first", "whole");
        }
    }

    @Test
    void aFullStoreIsToldApartAndWorksOnceThereIsRoom() {
        String insert = "INSERT INTO notes VALUES (?)";
        try (Database database = open(FIRST)) {
            assertThatThrownBy(() -> database.commit(SYNCED, insert, "first")).hasMessageStartingWith("OTHER");
            database.query("PRAGMA max_page_count = 1", _ -> true);
            assertThatThrownBy(() -> database.commit(SYNCED, insert, "x".repeat(100_000)))
                    .hasMessageStartingWith("FULL the disk that holds");
            database.query("PRAGMA max_page_count = 1000", _ -> true);
            assertThat(database.commit(SYNCED, insert, "x".repeat(100_000))).isEqualTo(1);
        }
    }
}
