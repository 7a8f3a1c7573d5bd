package dev.slotrun.artifacts;

import static dev.slotrun.artifacts.Trees.refusal;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.internal.intake.Payload;
import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.staging.FileTree;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UnpackTest extends StoreFixture {
    private static final Bounds SMALL = new Bounds(5, 1000);

    @Test
    void aZipGivesItsRootAndThenWhatItsListingAdds() throws IOException {
        putZip(
                "data.json",
                """
                {"other":{"files":1},"files":[{"path":"a.txt","content":"late"},{"path":"in","content":"a folder"},
                 {"content":"w6k=\\n","encoding":"base64","path":"/./x\\\\y//é"},{"content":"no path"},{"path":"empty"}]}""",
                "root/a.txt",
                "real",
                "root\\in\\b.txt",
                "Windows",
                "root/nothing/",
                "",
                "__MACOSX/root/._a.txt",
                "Mac");

        assertThat(unpacked()).isEqualTo(Map.of("a.txt", "real", "in/b.txt", "Windows", "x/y/é", "é", "empty", ""));
        assertThat(stored().keySet()).noneMatch(path -> path.contains("/work/"));
    }

    @Test
    void aTarUnpacksAsAZipDoes() throws IOException, InterruptedException {
        Path folder = Trees.folder(temp, "root/a", "1", "root/._a", "Mac", "beside", "2".repeat(600));
        Path packed = Trees.folder(temp);
        String[] tar = {"tar", "-C", folder.toString(), "-czf", packed + "/p.tgz", "."};
        assertThat(new ProcessBuilder(tar).start().waitFor()).isZero();
        artifacts.putFolder(packed, "p", Progress.NONE);

        assertThat(unpacked()).isEqualTo(Map.of("a", "1"));
    }

    @Test
    void aBareListingMayHaveAByteOrderMark() throws IOException {
        put("p", "seed.json", "\uFEFF{\"files\":[{\"path\":\"a\",\"content\":\"é\"},{\"path\":\"a\"}]}\r\n");

        assertThat(unpacked()).isEqualTo(Map.of("a", "é"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {"files":[{"path":"a/../../b"}]}                         | '..'
            {"files":[{"path":"..\\\\b"}]}                           | '..'
            {"files":[{"path":"./"}]}                                | an empty
            {"files":[{"path":"a\\u0000"}]}                          | control character
            {"files":[{"path":"a"},{"path":"a/b"}]}                  | needs it as a folder
            {"files":[{"path":"a","content":1}]}                     | '/files/0/content' has the wrong type
            {"files":{}}                                             | '/files' has the wrong type
            {"files":[{"path":"a","content":"w","encoding":"base64"}]} | not base64
            {"files":[{"path":"a","content":"ab-_cdef","encoding":"base64"}]} | not base64
            {"items":[]}                                             | no list named files
            {"files":[                                               | neither an archive nor JSON
            a,b                                                      | neither an archive nor JSON
            """)
    void aBadListingIsRefused(String json, String problem) throws IOException {
        put("p", "seed", json);

        refusal(Reason.INVALID, this::unpacked).contains("p:1 cannot be unpacked", problem);
    }

    @Test
    void aBadZipIsRefused() throws IOException {
        putZip("root/../out", "x");
        refusal(Reason.INVALID, this::unpacked).contains("'../out'");
        putZip("a.txt", "not below root");
        refusal(Reason.INVALID, this::unpacked).contains("no members below root/");
        put("p", "cut.zip", "PK\3\4 and no more");
        refusal(Reason.INVALID, this::unpacked).contains("not a whole zip");
    }

    @Test
    void unpackingKeepsToTheLimits() throws IOException {
        putZip("root/zeros", "0".repeat(1001));
        refusal(Reason.TOO_LARGE, this::unpacked).contains("1000 bytes");
        put("p", "seed", "{\"files\":[{\"path\":\"a\",\"content\":\"" + "0".repeat(1001) + "\"}]}");
        refusal(Reason.TOO_LARGE, this::unpacked).contains("1000 bytes");
        put(
                "p",
                "seed",
                "{\"files\":["
                        + "{'path':'1'},{'path':'2'},{'path':'3'},{'path':'4'},{'path':'5'},{'path':'6'}]}"
                                .replace('\'', '"'));
        refusal(Reason.TOO_LARGE, this::unpacked).contains("more files than the limit of 5");
        put("p", "seed", "{\"files\":[{\"path\":\"" + "a/".repeat(20) + "b\"}]}");
        refusal(Reason.TOO_LARGE, this::unpacked).contains("folders");
    }

    @Test
    void onlyALoneFileUnpacksAndOnlyWhenAskedPlainly() throws IOException {
        put("p", "a", "1", "b", "2");

        refusal(Reason.INVALID, this::unpacked).contains("only a lone file");
        refusal(Reason.INVALID, () -> ArtifactRequest.fromJson(List.of(Map.of("id", "p", "unpack", "yes")), null))
                .contains("unpack");
    }

    private void putZip(String... namesAndContents) throws IOException {
        Path folder = Files.createTempDirectory(temp, "zip");
        try (var zip = new ZipOutputStream(Files.newOutputStream(folder.resolve("payload.zip")))) {
            for (int at = 0; at < namesAndContents.length; at += 2) {
                zip.putNextEntry(new ZipEntry(namesAndContents[at]));
                zip.write(namesAndContents[at + 1].getBytes(UTF_8));
            }
        }
        artifacts.putFolder(folder, "p", Progress.NONE);
    }

    private Map<String, String> unpacked() throws IOException {
        var artifact = get("p").resolved;
        Map<String, String> files = new TreeMap<>();
        for (FileTree.File file :
                Payload.unpack(artifact, artifact.files.firstEntry().getValue().holdings(), SMALL).files) {
            try (InputStream in = file.open()) {
                files.put(file.path(), new String(in.readAllBytes(), UTF_8));
            }
        }
        return files;
    }
}
