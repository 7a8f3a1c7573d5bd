package dev.slotrun.artifacts;

import static dev.slotrun.artifacts.Trees.refusal;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.Artifacts.Reclaimed;
import dev.slotrun.staging.FolderSink;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StoreTest extends StoreFixture {

    @Test
    void anUnchangedFolderReusesItsVersionAndAChangedOneMakesTheNext() throws IOException {
        Path folder = Trees.folder(temp, "a", "1", "b", "2");
        assertThat(artifacts.putFolder(folder, "m", Progress.NONE)).isEqualTo(result(1, true));
        assertThat(artifacts.putFolder(folder, "m", Progress.NONE)).isEqualTo(result(1, false));

        assertThat(folder.resolve("a").toFile().setExecutable(true)).isTrue();
        assertThat(artifacts.putFolder(folder, "m", Progress.NONE)).isEqualTo(result(2, true));
        assertThat(put("m", "a", "1", "b", "2")).isEqualTo(result(3, true));
        assertThat(get("m:2").files().get("a").executable()).isTrue();
        assertThat(artifacts.list()).containsExactly(new Artifacts.Summary("m", 3, "environment", 2, 2));
    }

    @Test
    void concurrentPutsGetDistinctVersionsWhileAPruneRuns() throws Exception {
        AtomicBoolean putting = new AtomicBoolean(true);
        List<Callable<Artifacts.Put>> puts = new ArrayList<>();
        for (int n = 0; n < 12; n++) {
            Path folder = Trees.folder(temp, "own", "put " + n, "shared", "same");
            puts.add(() -> within(ArtifactLimits.DEFAULT).putFolder(folder, "m", Progress.NONE));
        }
        try (var threads = Executors.newCachedThreadPool()) {
            Future<?> pruner = threads.submit(() -> {
                while (putting.get()) {
                    artifacts.prune();
                    Thread.sleep(1);
                }
                return null;
            });
            List<Future<Artifacts.Put>> done = threads.invokeAll(puts);
            putting.set(false);
            pruner.get();
            for (int n = 0; n < done.size(); n++) {
                assertThat(Trees.read(artifacts.get(done.get(n).get().ref())))
                        .isEqualTo(Map.of("own", "put " + n, "shared", "same"));
            }
        }
        assertThat(get("m").ref().version()).isEqualTo(12);
    }

    @ParameterizedTest
    @ValueSource(strings = {"first", "second", "third"})
    void aStoreFailureOnAnyFileLeavesTheStoreUnchanged(String blocked) throws IOException {
        put("m", "kept", "kept");
        Files.createDirectories(Trees.blob(state, "ann", blocked).resolve("in the way"));
        Map<String, String> before = stored();

        refusal(Reason.IO, () -> put("m", "a", "first", "b", "second", "c", "third", "kept", "kept"))
                .contains("cannot store");
        assertThat(stored()).isEqualTo(before);
    }

    @Test
    void pruneTakesWhatAKilledPutLeftAndNothingElse() throws IOException {
        put("m", "a", "old");
        put("m", "a", "new");
        Map<String, String> before = stored();
        Path orphan = Trees.blob(state, "ann", "orphan");
        Files.createDirectories(orphan.getParent());
        Files.writeString(orphan, "orphan");
        Path work = state.resolve("artifacts/parts/ann/work");
        Files.createFile(work.resolve("dead.lock"));
        Files.writeString(Files.createDirectory(work.resolve("dead")).resolve("0"), "half");

        assertThat(artifacts.prune()).isEqualTo(new Reclaimed(2, 10));
        assertThat(stored()).isEqualTo(before);
    }

    @Test
    void pruneDeletesNothingWhileADocumentCannotBeRead() throws IOException {
        put("m", "a", "content");
        Files.writeString(state.resolve("artifacts/parts/ann/documents/m/1.json"), "{\"format\":1,");

        refusal(Reason.DAMAGED, artifacts::prune).contains("m:1");
        assertThat(Trees.blob(state, "ann", "content")).exists();
    }

    @ParameterizedTest
    @ValueSource(strings = {"SECOND", "sec", "second and more", ""})
    void damagedContentIsRefusedByNameAndAPutMendsIt(String damaged) throws IOException {
        put("m", "a", "first", "b", "second");
        Files.writeString(Trees.blob(state, "ann", "second"), damaged);
        Path out = temp.resolve("out");

        refusal(Reason.DAMAGED, () -> get("m").export().toFolder(out, Progress.NONE))
                .contains("'b' in m:1", "digest");
        assertThat(out).doesNotExist();
        assertThat(put("m", "a", "first", "b", "second")).isEqualTo(result(1, false));
        assertThat(Trees.read(get("m"))).containsEntry("b", "second");
    }

    @Test
    void aRepeatedCollectGetsTheVersionThatItsTokenMade() throws IOException {
        assertThat(List.of(
                        collect("run 1", "a"),
                        collect("run 2", "a"),
                        collect("run 1", "a"),
                        collect("run 1", "other"),
                        collect(null, "other"),
                        collect("run 2", "a")))
                .containsExactly(1, 2, 1, 3, 4, 2);
        assertThat(artifacts.list()).containsExactly(new Artifacts.Summary("m", 4, "environment", 1, 5));
    }

    @Test
    void aSweepTakesWhatKilledPutsLeftOfEveryUser() throws IOException {
        put("m", "a", "kept");
        Map<String, String> before = stored();
        Files.writeString(Trees.blob(state, "ann", "kept").resolveSibling("0".repeat(64)), "orphan");
        for (String user : List.of("ann", "bob")) {
            Path dead = Files.createDirectories(state.resolve("artifacts/parts/" + user + "/work/dead"));
            Files.writeString(dead.resolve("0"), "half");
            Files.createFile(dead.resolveSibling("dead.lock"));
        }

        ArtifactStore.inStateFolder(state, ArtifactLimits.DEFAULT).sweep();

        Files.delete(state.resolve("artifacts/parts/bob/lock"));
        assertThat(stored()).isEqualTo(before);
    }

    @Test
    void pathsThatAreTooLongTogetherAreRefused() {
        FolderSink.Source deep = (_, visitor) -> {
            for (int n = 0; n < 10; n++) {
                visitor.visit(n + "/d".repeat(1500), 0, false, InputStream.nullInputStream());
            }
        };

        refusal(Reason.TOO_LARGE, () -> artifacts.collect("m", deep, null)).contains("10000000 characters");
    }

    private int collect(String token, String content) throws IOException {
        byte[] bytes = content.getBytes(UTF_8);
        FolderSink.Source folder =
                (_, visitor) -> visitor.visit("f", bytes.length, false, new ByteArrayInputStream(bytes));
        return artifacts.collect("m", folder, token).version();
    }

    @Test
    void artifactsBelongToOneUser() throws IOException {
        put("m", "a", "1");
        ArtifactStore store = ArtifactStore.inStateFolder(state, ArtifactLimits.DEFAULT);

        assertThat(store.of("ann").get(ArtifactRef.parse("m")).files()).hasSize(1);
        assertThat(store.of("bob").list()).isEmpty();
        refusal(Reason.NOT_FOUND, () -> store.of("bob").get(ArtifactRef.parse("m:1")));
        refusal(Reason.INVALID, () -> store.of("../ann")).contains("user id");
    }

    private static Artifacts.Put result(int version, boolean created) {
        return new Artifacts.Put(new ArtifactRef("m", version), created);
    }
}
