package dev.slotrun.artifacts;

import static dev.slotrun.artifacts.Trees.refusal;
import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.Json;
import dev.slotrun.artifacts.ArtifactException.Reason;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A universe's metadata, wrapped files, sets of files, and the unpinned documents of each. */
class FormsTest extends StoreFixture {
    private static final String UNIVERSE = "type = 'environment_universe'";
    private static final String FILE = "type = 'file'";

    @Test
    void metadataIsNoEnvironmentAndExportsBack() throws IOException {
        put("o", "artifact.toml", UNIVERSE, "mail/a", "1", "metadata/notes/n.md", "hi", "metadata/x/y/z", "deep");
        Path out = temp.resolve("out");
        get("o").export().toFolder(out, Progress.NONE);

        assertThat(get("o").files()).containsOnlyKeys("mail/a");
        assertThat(get("o").metadata()).containsOnlyKeys("notes", "x/y");
        assertThat(get("o").document().toString())
                .contains("\"metadata_refs\":{\"notes\":{\"id\":\"o__metadata__notes\",\"version\":1}");
        assertThat(Trees.read(get("o__metadata__notes"))).isEqualTo(Map.of("n.md", "hi"));
        assertThat(Trees.read(out)).containsEntry("metadata/notes/n.md", "hi");
        assertThat(artifacts.putFolder(out, null, Progress.NONE).created()).isFalse();
        assertThat(Files.readString(place("o", 1))).startsWith("{\"format\":2,");
        assertThat(artifacts.prune().files()).isZero();
        assertThat(artifacts.verify(get("o"), Progress.NONE)).isEmpty();

        Files.writeString(Trees.blob(state, "ann", "hi"), "ho");
        refusal(Reason.DAMAGED, () -> artifacts.verify(get("o"), Progress.NONE)).contains("metadata/notes/n.md");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            Metadata/k/a       | 'Metadata' is metadata in another case
            metadata/a         | 'metadata/a' has no key
            metadata/notes/two | 'metadata/notes/two' is a second file
            chat/.DS_Store     | 'chat' holds no file
            metadata/k/.DS_Store | 'metadata/k' holds no file
            """)
    void aUniversesFolderIsRefusedFor(String path, String problem) {
        refusal(
                        Reason.INVALID,
                        () -> put("o", "artifact.toml", UNIVERSE, "mail/a", "1", "metadata/notes/one", "1", path, "2"))
                .contains(problem);
    }

    @Test
    void metadataAloneIsNoUniverse() {
        refusal(Reason.INVALID, () -> put("o", "artifact.toml", UNIVERSE, "metadata/k/a", "1"))
                .contains("no environment");
    }

    @Test
    void aUniverseThatStoredItsMetadataAsAnEnvironmentOpensWhole() throws IOException {
        put("o", "artifact.toml", UNIVERSE, "mail/a", "1", "metadatX/notes/n.md", "hi");
        Files.writeString(place("o", 1), Files.readString(place("o", 1)).replace("metadatX", "metadata"));

        assertThat(Files.readString(place("o", 1))).startsWith("{\"format\":1,");
        assertThat(Trees.read(get("o"))).isEqualTo(Map.of("mail/a", "1", "metadata/notes/n.md", "hi"));
        assertThat(artifacts.verify(get("o"), Progress.NONE).orElseThrow()).contains("the name metadata");

        Path out = temp.resolve("out");
        get("o").exportFilesOnly().toFolder(out, Progress.NONE);
        Files.writeString(out.resolve("artifact.toml"), UNIVERSE);
        artifacts.putFolder(out, "o", Progress.NONE);
        assertThat(get("o:2").metadata()).containsOnlyKeys("notes");
    }

    @Test
    void anUnpinnedUniverseReadsAsTheNewestOfEach() throws IOException {
        plant("o", 1, """
                {"id":"o","version":1,"type":"environment_universe","service_artifact_refs":null,
                 "service_artifact_ids":["mail"],"metadata":{"notes":"n"}}""");
        for (String content : new String[] {"old", "new"}) {
            put("mail", "a", content);
            put("n", "artifact.toml", FILE, "n.md", content);

            assertThat(Trees.read(get("o"))).isEqualTo(Map.of("mail/a", content));
            assertThat(get("o").metadata().firstEntry().getValue().sha256()).isEqualTo(Trees.sha256(content));
        }
    }

    @Test
    void anEnvironmentWrapsAStoredFilePinned() throws IOException {
        put("seed", "artifact.toml", FILE, "seed.json", "old");
        put("mail", "artifact.toml", "file = 'seed'");
        assertThat(put("mail", "artifact.toml", "file = 'seed'").created()).isFalse();
        put("seed", "artifact.toml", FILE, "seed.json", "new");

        assertThat(get("mail").document().toString()).contains("\"file_artifact_ref\":{\"id\":\"seed\",\"version\":1}");
        assertThat(Trees.read(get("mail"))).isEqualTo(Map.of("seed.json", "old"));
        assertThat(artifacts.verify(get("mail"), Progress.NONE)).isEmpty();
        assertThat(put("mail", "artifact.toml", "file = 'seed'").ref().version())
                .isEqualTo(2);

        refusal(Reason.INVALID, () -> put("x", "artifact.toml", "file = 'seed'", "a", "1"))
                .contains("'a' lies beside");
        refusal(Reason.INVALID, () -> put("x", "artifact.toml", "file = 'seed'\ndescription = 'd'"))
                .contains("own description");
        refusal(Reason.INVALID, () -> put("x", "artifact.toml", "file = 'mail'"))
                .contains("the type environment");
        refusal(Reason.NOT_FOUND, () -> put("x", "artifact.toml", "file = 'none'"))
                .contains("'none'");
    }

    @Test
    void aSetOfFilesKeepsEvenOnePath() throws IOException {
        put("s", "artifact.toml", "type = 'file_artifact_universe'", "in/a.txt", "1");
        String part = "s__" + Trees.sha256("in/a.txt").substring(0, 16);

        assertThat(get("s").document()).isEqualTo(Json.parse("""
                {"id":"s","version":1,"type":"file_artifact_universe",
                 "file_artifact_refs":{"in/a.txt":{"id":"%1$s","version":1}},"file_artifact_ids":{"in/a.txt":"%1$s"}}
                """.formatted(part)));
        assertThat(Trees.read(get("s"))).isEqualTo(Map.of("in/a.txt", "1"));
        assertThat(artifacts.verify(get("s"), Progress.NONE)).isEmpty();
    }

    @Test
    void aSetWithIdsAloneReadsAsTheNewestOfEach() throws IOException {
        String start = "{\"id\":\"s\",\"type\":\"file_artifact_universe\",";
        plant("s", 1, start + "\"version\":1,\"file_artifact_ids\":{\"in/a\":\"n\"}}");
        plant("s", 2, start + "\"version\":2}");
        put("n", "artifact.toml", FILE, "n.md", "old");
        put("n", "artifact.toml", FILE, "n.md", "new");

        assertThat(Trees.read(get("s:1"))).isEqualTo(Map.of("in/a", "new"));
        refusal(Reason.DAMAGED, () -> get("s:2")).contains("neither file_artifact_refs nor file_artifact_ids");
    }
}
