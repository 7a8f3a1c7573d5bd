package dev.slotrun.artifacts;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slotrun.base.Budget;
import dev.slotrun.base.Tab;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

class DeletionTest extends StoreFixture {
    private List<ArtifactRef> delete(String ref) {
        return artifacts.delete(ArtifactRef.parse(ref), false, Map.of());
    }

    @Test
    void noNumberIsGivenAgainToAVersionOrToItsPart() throws IOException {
        put("m", "a", "first");
        put("m", "a", "second");
        assertThat(delete("m")).containsExactly(new ArtifactRef("m", 2));

        assertThat(put("m", "a", "third").ref()).isEqualTo(new ArtifactRef("m", 3));
        assertThatThrownBy(() -> get("m__file:2")).hasMessageContaining("there is no artifact");
        assertThat(Trees.read(get("m__file"))).containsValue("third");
        artifacts.delete(ArtifactRef.parse("m"), true, Map.of());
        assertThat(artifacts.list()).isEmpty();
        assertThat(put("m", "a", "fourth").ref().version()).isEqualTo(4);
    }

    @Test
    void aVersionThatAUniverseNamesStays() throws IOException {
        put("mail", "a", "1", "b", "2");
        put("office", "artifact.toml", "type = 'environment_universe'\nenvironment_artifacts = ['mail:1']");

        assertThatThrownBy(() -> delete("mail:1")).hasMessageContaining("needed by the artifact office:1");
        delete("office");
        delete("mail:1");
        assertThat(artifacts.storedBytes()).isZero();
        assertThat(stored().keySet()).noneMatch(path -> path.contains("blobs/"));
    }

    @Test
    void aReaderOfADeletedUniverseKeepsWhatIsDeletedAfterIt() throws IOException {
        put("mail", "a", "1", "b", "2");
        put("office", "artifact.toml", "type = 'environment_universe'\nenvironment_artifacts = ['mail:1']");
        try (Tab tab = new Tab(Budget.HEAP, () -> "ann")) {
            Artifact office = tab.cover(() -> get("office"));
            delete("office");
            delete("mail");
            assertThat(Trees.read(office)).isEqualTo(Map.of("mail/a", "1", "mail/b", "2"));
        }
        assertThat(artifacts.prune().files()).isEqualTo(2);
    }

    @Test
    void putsThatRaceDoNotPassAQuotaTogether() throws Exception {
        Artifacts limited = ArtifactStore.inStateFolder(state, ArtifactLimits.DEFAULT)
                .within(_ -> 35_000)
                .of("ann");
        List<Callable<Artifacts.Put>> puts = new ArrayList<>();
        for (int n = 0; n < 8; n++) {
            Path folder = Trees.folder(temp, "a", Integer.toString(n).repeat(10_000));
            puts.add(() -> limited.putFolder(folder, "m", Progress.NONE));
        }
        try (var threads = Executors.newCachedThreadPool()) {
            assertThat(threads.invokeAll(puts))
                    .filteredOn(put -> put.state() == Future.State.SUCCESS)
                    .hasSize(3);
        }
        assertThat(limited.storedBytes()).isBetween(30_000L, 35_000L);
    }
}
