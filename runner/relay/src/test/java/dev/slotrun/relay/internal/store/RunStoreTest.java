package dev.slotrun.relay.internal.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slotrun.Json;
import dev.slotrun.base.JsonText;
import dev.slotrun.models.Tokens;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.Starter;
import dev.slotrun.relay.spi.Relay;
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
            run = create(store, "r");
            store.finishNode(run, "total", store.startAttempt(run, "total"), "", Json.parse("[1]"), true);
            assertThat(store.failAttempt(run, "invoice", store.startAttempt(run, "invoice"), FAILED))
                    .isEqualTo(1);
            var prompt = JsonText.object("system", "be \"brief\"", "messages", List.of("a", "b"));
            store.savePrompt(run, "invoice", store.startAttempt(run, "invoice"), JsonText.write(prompt));
            store.addTokens(run, "invoice", 2, new Tokens(3_000_000_000L, 2, 1));
            store.addTokens(run, "invoice", 2, Tokens.NONE);
        }
        assertThat(state.resolve("relays/runs.db")).isNotEmptyFile();
        try (RunStore store = RunStore.open(state)) {
            assertThat(store.unfinished(folder, 5)).containsExactly(run);
            int next = store.startAttempt(run, "invoice");
            assertThat(store.result(run, "total")).contains(Json.parse("[1]"));
            assertThat(store.finishedNodes(run)).isEqualTo(Map.of("total", ""));
            var cutOff = store.attempts(run).get(2);
            assertThat(cutOff.failure().kind()).isEqualTo(Failure.Kind.LOST);
            assertThat(cutOff.calls()).containsExactly(new Tokens(3_000_000_000L, 2, 1), Tokens.NONE);
            assertThat(store.prompt(run, "invoice", 2).orElseThrow().toString())
                    .isEqualTo("{\"system\":\"be \\\"brief\\\"\",\"messages\":[\"a\",\"b\"]}");
            assertThat(store.failAttempt(run, "invoice", next, FAILED)).isEqualTo(2);

            assertThat(store.resume(run)).isFalse();
            assertThat(store.resume(store.finish(run, StoredRun.Status.FAILED, "why")))
                    .isTrue();
            assertThat(store.startAttempt(run, "invoice")).isEqualTo(4);
            assertThat(store.failAttempt(run, "invoice", 4, FAILED)).isEqualTo(1);
            store.finish(run, StoredRun.Status.COMPLETED, null);
            assertThat(store.unfinished(folder, 5)).isEmpty();
        }
    }

    private StoredRun create(RunStore store, String id) {
        return store.create(
                        new RunStore.NewRun(
                                id,
                                "r",
                                folder,
                                StoredRun.inWorkspace(folder, id),
                                2,
                                "ada",
                                relay.plan().fingerprint(),
                                null),
                        null)
                .orElseThrow();
    }

    @Test
    void aKeyNamesOneRunAndRetentionSparesARunThatWasResumedMeanwhile() {
        try (RunStore store = RunStore.open(state)) {
            var call = new StoredRun.Call(folder, "v1", "f", "key", "digest");
            StoredRun run = store.create(
                            new RunStore.NewRun(
                                    "a", "r", folder, StoredRun.inWorkspace(folder, "a"), 2, "ada", "", call),
                            null)
                    .orElseThrow();
            assertThat(store.create(
                            new RunStore.NewRun(
                                    "b", "r", folder, StoredRun.inWorkspace(folder, "b"), 2, "ada", "", call),
                            null))
                    .isEmpty();

            ServedRuns served = store.servedFrom(folder);
            StoredRun failed = store.finish(run, StoredRun.Status.FAILED, "why");
            store.resume(failed);
            served.drop(List.of(failed));
            assertThat(served.unfinished()).containsExactly(run);
            assertThat(served.leftovers()).isEmpty();
            assertThat(store.servedFrom(state).find("r", "a")).isEmpty();

            served.drop(List.of(store.finish(run, StoredRun.Status.COMPLETED, null)));
            assertThat(served.find("r", "a")).isEmpty();
            assertThat(served.leftovers()).containsExactly(run.folder().root());
        }
    }

    @Test
    void aRunHasOneDriverAtATime() throws IOException {
        try (RunStore store = RunStore.open(state)) {
            StoredRun run = create(store, "a");
            try (Closeable _ = store.claim(run).orElseThrow()) {
                assertThat(store.claim(run)).isEmpty();
                assertThat(store.claim(create(store, "b"))).isPresent();
            }
            assertThat(store.claim(run)).isPresent();
        }
    }

    @Test
    void aFailedWriteLeavesTheStoreUsable() {
        try (RunStore store = RunStore.open(state)) {
            create(store, "a");
            assertThatThrownBy(() -> create(store, "a")).hasMessageContaining("UNIQUE");
            assertThat(create(store, "b").id()).isEqualTo("b");
        }
    }

    @Test
    void aNewerOrDamagedStoreIsRefusedAndLeftAlone() throws SQLException, IOException {
        RunStore.open(folder).close();
        Path file = folder.resolve("relays/runs.db");
        try (var connection = DriverManager.getConnection("jdbc:sqlite:" + file);
                var statement = connection.createStatement()) {
            statement.executeUpdate("PRAGMA user_version = 5");
        }
        assertThatThrownBy(() -> RunStore.open(folder)).hasMessageContaining("upgrade it");
        Files.writeString(file, "no database".repeat(100));
        assertThatThrownBy(() -> RunStore.open(folder)).hasMessageContaining("cannot use the store " + file);
        assertThat(file).hasContent("no database".repeat(100));
    }
}
