package dev.slotrun.artifacts;

import static dev.slotrun.artifacts.Trees.refusal;
import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.Json;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.internal.model.Document;
import dev.slotrun.artifacts.internal.model.Layout;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DocumentsTest extends StoreFixture {
    private static final String EMAIL = "environment_name = 'email'";

    @Test
    void eachShapeKeepsItsGoldenDocument() throws IOException {
        put("mail", "artifact.toml", EMAIL, "seed.json", "{}");
        put("mail", "artifact.toml", EMAIL, "top.json", "[]", "inbox/a.json", "{}");
        put("office", "artifact.toml", "type = 'environment_universe'\nenvironment_artifacts = ['mail']");

        assertThat(get("mail__file").document()).isEqualTo(golden("file.json"));
        assertThat(get("mail:1").document()).isEqualTo(golden("one-file.json"));
        assertThat(get("mail").document()).isEqualTo(golden("collection.json"));
        assertThat(get("office").document()).isEqualTo(golden("universe.json"));
        assertThat(get("office").files()).containsOnlyKeys("email/inbox/a.json", "email/top.json");
    }

    @Test
    void theStoredFormatStaysAsItIsAndStaysReadable() throws IOException {
        put("mail", "artifact.toml", EMAIL, "seed.json", "{}");
        put("mail", "artifact.toml", EMAIL, "top.json", "[]", "inbox/a.json", "{}");
        assertThat(Json.parse(Files.readAllBytes(place("mail", 2)))).isEqualTo(golden("stored-format-1.json"));

        Files.write(place("mail", 2), goldenBytes("stored-format-1.json"));
        assertThat(Trees.read(get("mail:2"))).isEqualTo(Map.of("top.json", "[]", "inbox/a.json", "{}"));
        assertThat(get("mail:2").document()).isEqualTo(golden("collection.json"));
    }

    @Test
    void aLegacyDocumentReadsAsItsFilesNewestVersion() throws IOException {
        put("seed", "artifact.toml", "type = 'file'", "seed.json", "old");
        plant("mail", 1, golden("legacy.json").toString());
        assertThat(Trees.read(get("mail"))).isEqualTo(Map.of("seed.json", "old"));

        put("seed", "artifact.toml", "type = 'file'", "seed.json", "new");
        assertThat(Trees.read(get("mail:1"))).isEqualTo(Map.of("seed.json", "new"));
        assertThat(get("mail").document()).isEqualTo(golden("legacy.json"));
        assertThat(((Layout.Environment) get("mail").resolved.layout).name()).isEqualTo("email");
    }

    @Test
    void aPutAfterABareDocumentDoesNotReuseItsFilesVersion() throws IOException {
        plant("mail__file", 1, golden("file.json").toString());
        plant("mail", 1, golden("one-file.json").toString());
        put("mail", "seed.json", "later");

        assertThat(get("mail__file").ref().version()).isEqualTo(2);
        assertThat(get("mail__file:1").file().sha256()).isEqualTo(Trees.sha256("{}"));
    }

    @Test
    void aMalformedDocumentSaysWhatItLacks() throws IOException {
        plant("mail", 1, "{\"id\":\"mail\",\"version\":1,\"type\":\"environment\",\"environment_name\":\"email\"}");
        plant("later", 1, "{\"format\":3}");

        refusal(Reason.DAMAGED, () -> get("mail"))
                .contains("malformed", "none of file_artifact_ref, file_artifact_refs and file_artifact_id");
        refusal(Reason.DAMAGED, () -> get("later")).contains("format 3", "upgrade");
        assertThat(artifacts.list()).extracting(Artifacts.Summary::type).containsExactly("damaged", "damaged");
    }

    @ParameterizedTest
    @ValueSource(strings = {"../a.json", "/a.json", "a//b", "a\\\\b", "a\\nb", "top.json/a"})
    void aBadPathInAStoredDocumentIsRefusedWhenItIsRead(String path) throws IOException {
        put("mail", "top.json", "[]", "inbox/a.json", "{}");
        get("mail");
        Files.writeString(place("mail", 1), Files.readString(place("mail", 1)).replace("inbox/a.json", path));

        refusal(Reason.DAMAGED, () -> get("mail")).contains("mail:1", "malformed");
    }

    @Test
    void theFileRefusesACollectionAndNamesTheOtherCall() throws IOException {
        put("one", "a.txt", "a");
        put("two", "a.txt", "a", "b.txt", "b");

        assertThat(get("one").file().contentType()).isEqualTo("text/plain");
        refusal(Reason.INVALID, () -> get("two").file()).contains("files()");
    }

    @Test
    void aPartKeepsItsVersionUntilItChangesAndNeverReusesOne() throws IOException {
        put("m", "a", "1", "b", "1");
        put("m", "a", "1", "b", "2");
        put("m", "a", "1", "c", "1");
        put("m", "a", "1", "b", "3");
        String b = partOfM("b");

        assertThat(get(partOfM("a")).ref().version()).isEqualTo(1);
        assertThat(get(partOfM("c")).ref().version()).isEqualTo(1);
        for (int version = 1; version <= 3; version++) {
            assertThat(Trees.read(get(b + ":" + version))).isEqualTo(Map.of("b", "" + version));
        }
    }

    @Test
    void droppedPartsAreForgottenWithoutTheirVersionsReturning() throws IOException {
        String[] many = IntStream.range(0, 1100)
                .boxed()
                .flatMap(n -> Stream.of("f" + n, "x"))
                .toArray(String[]::new);
        put("m", many);
        put("m", "other", "x");
        put("m", many);

        Document.Collection back =
                (Document.Collection) get("m").resolved.version.document();
        assertThat(get("m:2").resolved.version.retired().versions()).hasSize(1000);
        assertThat(back.files().values()).extracting(ArtifactRef::version).containsOnly(2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "-a", ".a", "a b", "a/b", "a__b", "é", "@local/", "@local/../a", "@local/a__b"})
    void aBadIdIsRefused(String id) throws IOException {
        refusal(Reason.INVALID, () -> put(id, "a", "1")).contains("'" + id + "'");
        assertThat(stored()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"A.b-c_", "@local/my team/é: mail"})
    void anUnusualIdWorksWithItsParts(String id) throws IOException {
        put(id, "a", "1");

        assertThat(artifacts.list()).extracting(Artifacts.Summary::id).containsExactly(id);
        assertThat(get(id + ":1").ref()).isEqualTo(get(id).ref());
        assertThat(Trees.read(get(id + "__file"))).isEqualTo(Map.of("a", "1"));
    }

    @Test
    void anUnknownIdOrVersionSaysWhatExists() throws IOException {
        put("mail", "a", "1");

        refusal(Reason.NOT_FOUND, () -> get("male")).contains("'male'", "has mail");
        refusal(Reason.NOT_FOUND, () -> get("mail:7")).contains("no version 7", "newest is 1");
        refusal(Reason.NOT_FOUND, () -> get("m".repeat(300))).contains("no artifact");
        for (String ref : List.of("mail:0", "mail:-1", "mail:x", "mail:", "mail:99999999999")) {
            refusal(Reason.INVALID, () -> get(ref)).contains("whole number");
        }
    }

    private static String partOfM(String path) {
        return "m__" + Trees.sha256(path).substring(0, 16);
    }

    private static Json golden(String name) throws IOException {
        return Json.parse(goldenBytes(name));
    }

    private static byte[] goldenBytes(String name) throws IOException {
        try (InputStream in = DocumentsTest.class.getResourceAsStream("/golden/" + name)) {
            return in.readAllBytes();
        }
    }
}
