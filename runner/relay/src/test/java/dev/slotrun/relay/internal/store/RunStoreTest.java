package dev.slotrun.relay.internal.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slotrun.relay.Relay;
import dev.slotrun.relay.Starter;
import dev.slotrun.relay.internal.node.Failure;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RunStoreTest {
    private static final Failure FAILED = new Failure(Failure.Kind.FAILED, "exited with code 1", 0);

    @TempDir
    Path folder;

    private Path state;
    private Relay relay;

    @BeforeEach
    void writeRelay() {
        state = folder.resolve("état ?x=1 #");
        Starter.write(folder);
        relay = Relay.load(folder);
    }

    @Test
    void aCrashUsesNoAttemptAndAResumedFailureGetsThemAnew() {
        StoredRun run;
        try (RunStore store = RunStore.open(state)) {
            run = store.create("r", relay, folder, "ada");
            store.finishNode(run, "total", store.startAttempt(run, "total"), "");
            assertThat(store.failAttempt(run, "invoice", store.startAttempt(run, "invoice"), FAILED))
                    .isEqualTo(1);
            store.savePrompt(run, "invoice", store.startAttempt(run, "invoice"), "be \"brief\"", List.of("a", "b"));
        }
        assertThat(state.resolve("relays/runs.db")).isNotEmptyFile();
        try (RunStore store = RunStore.open(state)) {
            assertThat(store.unfinished(folder, 5)).containsExactly(run);
            store.reopen(run);
            assertThat(store.finishedNodes(run)).isEqualTo(Map.of("total", ""));
            StoredAttempt cutOff = store.attempts(run).getLast();
            assertThat(cutOff.failure().kind()).isEqualTo(Failure.Kind.LOST);
            assertThat(cutOff.prompt()).isEqualTo("{\"system\":\"be \\\"brief\\\"\",\"messages\":[\"a\",\"b\"]}");
            assertThat(store.failAttempt(run, "invoice", store.startAttempt(run, "invoice"), FAILED))
                    .isEqualTo(2);

            store.reopen(store.finish(run, StoredRun.Status.FAILED, "why"));
            assertThat(store.startAttempt(run, "invoice")).isEqualTo(4);
            assertThat(store.failAttempt(run, "invoice", 4, FAILED)).isEqualTo(1);
            store.finish(run, StoredRun.Status.COMPLETED, null);
            assertThat(store.unfinished(folder, 5)).isEmpty();
        }
    }

    @Test
    void aRunHasOneDriverAtATime() throws IOException {
        try (RunStore store = RunStore.open(state)) {
            StoredRun run = store.create("a", relay, folder, "ada");
            try (Closeable _ = store.claim(run).orElseThrow()) {
                assertThat(store.claim(run)).isEmpty();
                assertThat(store.claim(store.create("b", relay, folder, "ada"))).isPresent();
            }
            assertThat(store.claim(run)).isPresent();
        }
    }

    @Test
    void aFailedWriteLeavesTheStoreUsable() {
        try (RunStore store = RunStore.open(state)) {
            store.create("a", relay, folder, "ada");
            assertThatThrownBy(() -> store.create("a", relay, folder, "ada")).hasMessageContaining("UNIQUE");
            assertThat(store.create("b", relay, folder, "ada").id()).isEqualTo("b");
        }
    }

    @Test
    void aNewerOrDamagedStoreIsRefusedAndLeftAlone() throws SQLException, IOException {
        RunStore.open(folder).close();
        Path file = folder.resolve("relays/runs.db");
        try (var connection = DriverManager.getConnection("jdbc:sqlite:" + file);
                var statement = connection.createStatement()) {
            statement.executeUpdate("PRAGMA user_version = " + (Database.VERSION + 1));
        }
        assertThatThrownBy(() -> RunStore.open(folder)).hasMessageContaining("upgrade it");
        Files.writeString(file, "no database".repeat(100));
        assertThatThrownBy(() -> RunStore.open(folder)).hasMessageContaining("cannot use the run store");
        assertThat(file).hasContent("no database".repeat(100));
    }
}
