package dev.slotrun.internal.packages;

import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slotrun.base.FileStatus;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class RequirementsTest implements UserFiles {
    private static final String HASH = " --hash=sha256:00ff";

    @TempDir
    Path folder;

    @ParameterizedTest
    @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"})
    void aByteOrderMarkNamesTheEncoding(Charset encoding) throws IOException {
        byte[] saved = "\uFEFFb==2 # für 雪\r\na==1\r\n".getBytes(encoding);
        assertThat(read(saved).key()).isEqualTo(read("a==1\nb==2").key());
    }

    @Test
    void utf16WithNoMarkIsRefused() {
        assertThatThrownBy(() -> read("a==1".getBytes(UTF_16LE))).hasMessageEndingWith("save it as UTF-8");
    }

    @Test
    void theKeyHoldsTheLinesAsTheyWereWrittenAndTheIndexThatWins() throws IOException {
        String text =
                "-i http://a/\n--index-url=http://b/\n--only-binary A,b\n--no-binary :none:\n--no-index\nx==1" + HASH;
        assertThat(read(text).key())
                .isEqualTo("\fx==1" + HASH + "\f\f-i http://a/\n--index-url http://b/"
                        + "\f--only-binary=A,b\n--no-binary=:none:\n--no-index\f\fhttp://b/ true");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --only-binary a,B_c                             | --only-binary=a --only-binary=b-c
            --only-binary a --no-binary A                   | --no-binary=a
            --no-binary a --only-binary=:all:               | --only-binary=:all:
            --only-binary :all: --no-binary a               | --only-binary=:all: --no-binary=a
            --no-binary :all: --no-binary :none: --pre      | --prerelease=allow
            --only-binary=:all:,:none:,a                    | --only-binary=a
            --no-index --find-links http://a/-b -f http://c | --no-index --find-links=http://a/-b --find-links=http://c
            --no-index -f 'http://a/' --require-hashes      | --no-index --find-links=http://a/
            """)
    void optionsShareALineAndALaterOneUndoesAnEarlier(String line, String arguments) throws IOException {
        assertThat(String.join(" ", read(line + "\na").writeTo(Files.createDirectory(folder.resolve("given")))))
                .isEqualTo("--find-links=wheels " + arguments);
    }

    @ParameterizedTest
    @CsvSource({"--no-index a, takes no value", "--pre -e ., -e is not supported", "--pre --, is not an option"})
    void nothingOnALineOfOptionsIsPassedOver(String line, String cause) {
        assertThatThrownBy(() -> read(line)).hasMessageContaining(cause);
    }

    @Test
    void aFilesLastIndexReplacesTheOperatorsAndAHeadersOnlyTheDefault() throws IOException {
        var settings = new IndexSettings(
                List.of(Map.of("PIP_INDEX_URL", "http://main/", "PIP_EXTRA_INDEX_URL", "http://me:pw@extra/simple/")));
        assertThat(settings.configuration(
                        List.of(), read("-i http://first/\n-i http://last/").mainIndex()))
                .isEqualTo("find-links = []\n[[index]]\nurl = \"http://last/\"\ndefault = true\n");
        assertThat(settings.configuration(
                        List.of(), read("-i http://extra/simple").mainIndex()))
                .endsWith("\"http://me:pw@extra/simple/\"\ndefault = true\n");
        Requirements header = new Requirements(this);
        ScriptHeader.read("# /// script\n# tool.uv.index-url = 'http://own/'\n# ///\n", "s", null, "3.11", header);
        assertThat(settings.configuration(List.of(), header.mainIndex()))
                .containsSubsequence("@extra/", "\"http://own/\"\ndefault")
                .doesNotContain("main");
    }

    @Test
    void oneHashAsksForAllUnlessTheyAreLockedOrWerePublishedWithout() throws IOException {
        assertThat(HashCheck.toCheck(List.of("A_b==1" + HASH, "a-b>=1", "a-b[more]", "c")))
                .containsExactly("A_b==1" + HASH, "a-b[more]", "c");
        assertThat(read("a==1").needsHashCheck()).isFalse();
        assertThat(read("--require-hashes\na==1").needsHashCheck()).isTrue();
        Requirements locked = read("a==1" + HASH);
        assertThat(locked.needsHashCheck()).isTrue();
        locked.lockTo("# slotrun lock 1\n");
        Requirements published = read("a==1" + HASH);
        published.waiveHashCheck();
        assertThat(List.of(locked, published)).noneMatch(Requirements::needsHashCheck);
    }

    private Requirements read(String text) throws IOException {
        return read(text.getBytes(UTF_8));
    }

    private Requirements read(byte[] content) throws IOException {
        Requirements wanted = new Requirements(this);
        wanted.readFile(Files.write(folder.resolve("requirements.txt"), content));
        return wanted;
    }

    @Override
    public FileStatus status(Path path) throws IOException {
        return FileStatus.of(path);
    }

    @Override
    public InputStream open(Path file) throws IOException {
        return Files.newInputStream(file);
    }

    @Override
    public List<String> list(Path place) {
        return List.of();
    }
}
