package dev.slotrun.artifacts;

import static dev.slotrun.artifacts.Trees.refusal;
import static java.nio.charset.StandardCharsets.UTF_16;
import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.artifacts.ArtifactException.Reason;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FoldersTest extends StoreFixture {
    private static final String UNIVERSE = "type = 'environment_universe'";

    @Test
    void importSkipsClutterKeepsDotFilesAndNormalisesKeys() throws IOException {
        put("m", ".env", "1", "cafe\u0301/b", "2", ".DS_Store", "", "d/Thumbs.db", "", "d/__pycache__/x.pyc", "");
        put("order", "\uFF5E", "", "😀", "", "a/b", "", "a.b", "");

        assertThat(Trees.read(get("m"))).isEqualTo(Map.of(".env", "1", "caf\u00e9/b", "2"));
        assertThat(get("order").files().keySet()).containsExactly("a.b", "a/b", "\uFF5E", "😀");
    }

    @Test
    void aLoneFileInASubfolderIsTheOneFileShape() throws IOException {
        Path folder = Trees.folder(
                temp, "deep/er/seed.json", "{}", "artifact.toml", "\uFEFFid = 'mail'\r\ndescription = 'Sé \"d\"'\r\n");
        artifacts.putFolder(folder, null, Progress.NONE);

        assertThat(get("mail").file().path()).isEqualTo("seed.json");
        assertThat(get("mail__file").document().toString()).contains("\"description\":\"Sé \\\"d\\\"\"");
    }

    @Test
    void linksThatStayInsideAreFollowed() throws IOException {
        Path folder = Trees.folder(temp, "real/a", "1");
        Files.createSymbolicLink(folder.resolve("alias"), Path.of("real"));
        Files.createSymbolicLink(folder.resolve("b"), folder.resolve("real/a"));
        artifacts.putFolder(Files.createSymbolicLink(temp.resolve("via"), folder), "m", Progress.NONE);

        assertThat(Trees.read(get("m"))).isEqualTo(Map.of("real/a", "1", "alias/a", "1", "b", "1"));
    }

    @Test
    void linksThatLoopThroughEachOtherAreRefused() throws IOException {
        Path folder = Trees.folder(temp, "a/file", "1", "b/file", "2");
        Files.createSymbolicLink(folder.resolve("a/there"), Path.of("../b"));
        Files.createSymbolicLink(folder.resolve("b/back"), Path.of("../a"));

        refusal(Reason.INVALID, () -> artifacts.putFolder(folder, "m", Progress.NONE))
                .contains("'a/there/back' is a link that loops", "'b/back/there' is a link that loops");
    }

    @Test
    void foldersBehindLinksCountAgainstTheLimit() throws IOException {
        Path folder = Trees.folder(temp, "file", "1");
        Files.createDirectories(folder.resolve("real/b/c"));
        assertThat(within(new ArtifactLimits(2, 1))
                        .putFolder(folder, "m", Progress.NONE)
                        .created())
                .isTrue();

        Files.createSymbolicLink(folder.resolve("alias"), Path.of("real"));
        refusal(Reason.TOO_LARGE, () -> within(new ArtifactLimits(2, 1)).putFolder(folder, "m", Progress.NONE))
                .contains("more files, folders and links");
    }

    @Test
    void allProblemsAreReportedTogetherAndNothingIsStored() throws Exception {
        Path folder = Trees.folder(
                temp, "ok", "", "caf\u00e9", "", "cafe\u0301", "", "a\\b", "", "l\nb", "", "artifact.toml", "idd = 1");
        Files.createSymbolicLink(folder.resolve("out"), Trees.folder(temp, "secret", "s"));
        Files.createSymbolicLink(folder.resolve("nowhere"), Path.of("missing"));
        Files.createSymbolicLink(folder.resolve("self"), Path.of("self"));
        Files.createSymbolicLink(folder.resolve("up"), Path.of("."));
        new ProcessBuilder("sh", "-c", "mkfifo pipe && touch \"$(printf 'bad\\351')\"")
                .directory(folder.toFile())
                .start()
                .waitFor();

        refusal(Reason.INVALID, () -> artifacts.putFolder(folder, "m", Progress.NONE))
                .contains(
                        "'out' is a link that leaves",
                        "'nowhere' is a link that dangles",
                        "'self' is a link that loops",
                        "'up' is a link that loops",
                        "'pipe' is a special file",
                        "has a twin",
                        "'a\\b' holds a backslash",
                        "'l\\u000ab' holds a control character",
                        "not UTF-8",
                        "artifact.toml: the key 'idd'");
        assertThat(stored()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '`',
            value = {
                "id = mail | line 1",
                "type = 'docker_image' | the type 'docker_image' is unknown",
                "environment_name = 7 | environment_name is not a string",
                "environment_name = '' | environment_name '' has an empty",
                "description = 'x' | description is for one file, and there are 2",
                "type = 'file' | takes one file, and there are 2",
                "type = 'environment_universe' | 'a' lies at the top of a universe",
                "`` | has no id"
            })
    void aBadManifestNamesItsFault(String toml, String message) throws IOException {
        refusal(Reason.INVALID, () -> put(null, "artifact.toml", toml, "a", "1", "b", "2"))
                .contains(message);
    }

    @Test
    void anEmptyFolderAndAManifestInUtf16AreRefused() throws IOException {
        refusal(Reason.INVALID, () -> put("m", ".DS_Store", "")).contains("no files");
        Path folder = Trees.folder(temp, "a", "1");
        Files.writeString(folder.resolve("artifact.toml"), "id = 'm'", UTF_16);
        refusal(Reason.INVALID, () -> artifacts.putFolder(folder, null, Progress.NONE))
                .contains("save it as UTF-8");
    }

    @Test
    void theLimitsHoldForAFolder() throws IOException {
        Path folder = Trees.folder(temp, "a", "123", "b", "456");

        refusal(Reason.TOO_LARGE, () -> within(new ArtifactLimits(1, 6)).putFolder(folder, "m", Progress.NONE))
                .contains("limit of 1");
        refusal(Reason.TOO_LARGE, () -> within(new ArtifactLimits(2, 5)).putFolder(folder, "m", Progress.NONE))
                .contains("limit of 5 bytes");
        assertThat(within(new ArtifactLimits(2, 6))
                        .putFolder(folder, "m", Progress.NONE)
                        .created())
                .isTrue();
    }

    @Test
    void aUniverseWithCollectionsExportsAndImportsBack() throws IOException {
        put("o", "artifact.toml", UNIVERSE, "mail/in/a", "1", "mail/b", "2", "crm/c", "3", "my docs/x/d", "4");
        Path out = temp.resolve("out");
        get("o").export().toFolder(out, Progress.NONE);

        assertThat(get("o").files()).containsOnlyKeys("mail/in/a", "mail/b", "crm/c", "my docs/x/d");
        assertThat(get("o__mail").files()).containsOnlyKeys("in/a", "b");
        assertThat(get("o__crm").file().path()).isEqualTo("c");
        assertThat(artifacts.putFolder(out, null, Progress.NONE))
                .isEqualTo(new Artifacts.Put(new ArtifactRef("o", 1), false));
    }

    @Test
    void aUniverseRefusesTwoEnvironmentsOfOneName() throws IOException {
        put("mail", "a", "1");

        refusal(
                        Reason.INVALID,
                        () -> put("o", "artifact.toml", UNIVERSE + "\nenvironment_artifacts = ['mail']", "mail/b", "2"))
                .contains("two environments are named 'mail'");
    }

    @Test
    void anExportThatWouldComeBackChangedIsRefusedButItsFilesCanBeHad() throws IOException {
        put("o", "artifact.toml", UNIVERSE, "mail/inbox/a.json", "1");
        Path out = temp.resolve("out");

        refusal(Reason.NOT_EXPORTABLE, () -> get("o__mail").export()).contains("'inbox/a.json'");
        get("o__mail").exportFilesOnly().toFolder(out, Progress.NONE);
        assertThat(Trees.read(out)).isEqualTo(Map.of("inbox/a.json", "1"));
    }

    @Test
    void anExportOverwritesNothing() throws IOException {
        put("m", "a", "stored");
        Path used = Trees.folder(temp, "a", "mine");

        refusal(Reason.INVALID, () -> get("m").export().toFolder(used, Progress.NONE))
                .contains("not an empty folder");
        assertThat(Trees.read(used)).isEqualTo(Map.of("a", "mine"));
    }
}
