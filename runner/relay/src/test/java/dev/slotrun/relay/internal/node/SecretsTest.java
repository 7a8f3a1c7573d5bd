package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchIllegalArgumentException;

import dev.slotrun.Json;
import dev.slotrun.LogListener.Stream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Chars;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SecretsTest {
    private static Secrets given(String... values) {
        Map<String, String> environment = new HashMap<>();
        List<String> names = new ArrayList<>();
        for (String value : values) {
            names.add("N" + names.size());
            environment.put("SECRET_" + names.getLast(), value);
        }
        return new Secrets(environment, Map.of(), names);
    }

    @Test
    void aUsersValueIsGivenAndTheServicesStaysMasked() {
        var secrets = new Secrets(Map.of("SECRET_A", "the-services"), Map.of("A", "their-own"), List.of("A"));
        assertThat(secrets.valueOf("A")).isEqualTo("their-own");
        assertThat(secrets.mask("the-services their-own")).isEqualTo("*** ***");
    }

    @Test
    void aUsersValueMayBeABundleButNotCostTheServiceMore() {
        byte[] random = new byte[47 << 10];
        new Random(1).nextBytes(random);
        String bundle = Base64.getMimeEncoder(64, new byte[] {'\n'}).encodeToString(random) + "\n";
        assertThat(new Secrets(Map.of(), Map.of("A", bundle), List.of("A")).mask(bundle.substring(0, 64)))
                .isEqualTo("***");
        String fields = IntStream.range(10_000_000, 10_005_000).boxed().toList().toString();
        assertThatThrownBy(() -> new Secrets(Map.of(), Map.of("A", fields), List.of("A")))
                .hasMessageContaining("secret A has too many");
    }

    @Test
    void aShortFieldIsMaskedOnlyBelowASecretsName() {
        Secrets secrets = given("{\"auth\":{\"a\":[\"one1\"],\"b\":\"two2\"},\"c\":[{\"pin\":3333},\"four\"]}");
        assertThat(secrets.mask("one1 two2 3333 four")).isEqualTo("*** *** *** four");
    }

    @Test
    void whatARunWasNotGivenIsNeitherMaskedNorHeldBack() {
        var environment = Map.of("SECRET_A", "mine", "SECRET_B", "theirs", "OPENAI_API_KEY", "sk-0123456789");
        String guesses = "theirs sk-0123456789 thei";
        assertThat(new Secrets(environment, Map.of(), List.of("A")).masker().next(("mine " + guesses).getBytes(UTF_8)))
                .asString(UTF_8)
                .isEqualTo("*** " + guesses);
    }

    @ParameterizedTest
    @ValueSource(strings = {"\033[1;31m", "\033[m\033[K", "\033(B", "\033[38:5:1m", "\r", "\0", "\u0085"})
    void whatAPageOrATerminalDropsCannotSplitASecret(String invisible) {
        assertThat(given("hunter2").mask("a" + invisible + "hun" + invisible + "ter2" + invisible + "b"))
                .isEqualTo("a" + invisible + "***" + invisible + "b");
    }

    @Property(seed = "3", tries = 2000)
    void chunkBordersChangeNothing(
            @ForAll @Chars({'a', 'é'}) @StringLength(min = 1, max = 5) String first,
            @ForAll @Chars({'a', 'é', 'b'}) @StringLength(min = 1, max = 5) String second,
            @ForAll @Chars({'a', 'é', 'b', '\n', '\033', '[', '1'}) @StringLength(max = 60) String log,
            @ForAll @IntRange(min = 1, max = 7) int chunk) {
        Secrets secrets = given(first, second);
        assertThat(maskInChunks(secrets, log, chunk))
                .isEqualTo(secrets.mask(log))
                .doesNotContain(first, second);
    }

    private static String maskInChunks(Secrets secrets, String log, int chunk) {
        StreamMasker masker = secrets.masker();
        byte[] bytes = log.getBytes(UTF_8);
        var shown = new ByteArrayOutputStream();
        for (int at = 0; at < bytes.length; at += chunk) {
            shown.writeBytes(masker.next(Arrays.copyOfRange(bytes, at, Math.min(bytes.length, at + chunk))));
        }
        shown.writeBytes(masker.finish());
        return shown.toString(UTF_8);
    }

    @ParameterizedTest
    @ValueSource(strings = {"QZXJ-rest", "[1, xQZXJ-rest]", "{QZXJ-rest}", "[1 QZXJ-rest]", "\"\\QZXJ-rest\""})
    void aParsersComplaintKeepsItsPlaceAndShowsNoPartOfASecret(String text) {
        String error = "not JSON at "
                + catchIllegalArgumentException(() -> Json.parse(text)).getMessage();
        assertThat(given().maskError(error)).isEqualTo(error).contains("Q");
        assertThat(given("QZXJ-rest").maskError(error))
                .matches("not JSON at line 1, column \\d+: [A-Za-z ]+")
                .doesNotContain("Q");
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 5, 1000})
    void theRestOfASecretThatOtherOutputBrokeIsMasked(int chunk) {
        assertThat(maskInChunks(given("sk-Q0123456789ab"), "key sk-Q01warning: slow\n23456789ab end", chunk))
                .isEqualTo("key sk-Q01warning: slow\n*** end");
    }

    @ParameterizedTest
    @ValueSource(strings = {"sk-Q0123456789a.", "k-Q0123456789ab", "sk-Q01. 456789ab", "sk-Q01. 23456789a."})
    void noGuessAtAPartOfASecretIsConfirmed(String guess) {
        assertThat(given("sk-Q0123456789ab").mask(guess)).isEqualTo(guess);
    }

    @Test
    void aShortSecretCannotBeGuessedInHalvesByALongerSpelling() {
        String hex = HexFormat.of().formatHex("hunter22".getBytes(UTF_8));
        String halves = hex.substring(0, 8) + " " + hex.substring(8);
        assertThat(given("hunter22").mask(hex + " " + halves)).isEqualTo("*** " + halves);
    }

    @Test
    void overlappingSecretsLeaveNoRest() {
        Secrets secrets = given("abcdef", "defghi", "");
        assertThat(secrets.mask("x abcdefghi x abc")).isEqualTo("x *** x abc");
    }

    @Test
    void aSecretIsMaskedLineByLineAndEscaped() {
        Secrets secrets = given("first line\nsecond line\n", "pä\"ss");
        assertThat(secrets.mask("> first line\r\n> second line")).isEqualTo("> ***\r\n> ***");
        assertThat(secrets.mask("\"p\\u00e4\\\"ss\" \"pä\\\"ss\"")).isEqualTo("\"***\" \"***\"");
    }

    /** Python itself writes each form, of the secret in argv. */
    @ParameterizedTest
    @ValueSource(
            strings = {"QZ8x+Lm/4T ~t?>>>9W*=QZ==", "QZ pä\u00a0'雪🙂\"\\\033\t\177QZ", "QZ it's é\nsecond QZ line"})
    void aSecretIsMaskedHoweverPythonQuotesOrEncodesIt(String secret) throws IOException {
        String forms = """
                import base64, json, sys, urllib.parse as url
                b = bytes.fromhex(sys.argv[1]); s = b.decode()
                for form in (repr(s)[1:-1], ascii(s)[1:-1], repr(b)[2:-1], repr('"' + s)[2:-1], json.dumps(s)[1:-1],
                        json.dumps(s, ensure_ascii=False)[1:-1], repr(json.dumps(s))[2:-2], json.dumps(repr(b)[2:-1])[1:-1],
                        url.quote(s), url.quote(s, safe=""), url.quote_plus(s), url.quote(s, safe="!#$%&'()*+,/:;=?@[]~"),
                        b.hex(), base64.b64encode(b).decode(), base64.urlsafe_b64encode(b).decode()):
                    sys.stdout.buffer.write(form.encode() + b"\\n")
                """;
        Process python =
                new ProcessBuilder("python3", "-ISc", forms, HexFormat.of().formatHex(secret.getBytes(UTF_8))).start();
        assertThat(new String(python.getInputStream().readAllBytes(), UTF_8).split("\n", -1))
                .hasSize(16)
                .allSatisfy(form -> assertThat(given(secret).mask(form)).isEqualTo(form.isEmpty() ? "" : "***"));
    }

    @ParameterizedTest
    @CsvSource({"a:, '', YTp***", "ab:, '', YWI6***", "abc:, '', YWJjOn***", "a:, :end, YTp***I6ZW5k"})
    void aSecretIsMaskedInsideLongerBase64(String before, String after, String shown) {
        String header = Base64.getEncoder().encodeToString((before + "sk-0123456789ab" + after).getBytes(UTF_8));
        assertThat(given("sk-0123456789ab").mask(header)).isEqualTo(shown);
    }

    @Test
    void base64InLinesIsMasked() {
        String secret = "0123456789".repeat(10);
        assertThat(given(secret).mask(Base64.getMimeEncoder().encodeToString(secret.getBytes(UTF_8))))
                .isEqualTo("***\r\n***");
    }

    @Test
    void theFieldsOfASecretAreMaskedAndItsShortWordsAreNot() {
        String json = """
                {"user": "admin", "port": 5432, "pin": 4711, "tokens": ["t0k3n"], "more": "{\\"id\\": \\"inner-value\\"}",
                 "private_key": "-----BEGIN-----\\nTWFkZVVw\\nQm9keVR3bw\\n", "db": "postgres://me:p%40ssw0rd@db/x"}""";
        for (String secret : List.of(json, "\uFEFF" + json, Base64.getEncoder().encodeToString(json.getBytes(UTF_8)))) {
            assertThat(
                            given(secret)
                                    .mask(
                                            "admin 5432 4711 t0k3n inner-value '-----BEGIN-----\\nTWFkZVVw\\nQm9keVR3bw\\n' TWFkZVVw p@ssw0rd"))
                    .isEqualTo("admin 5432 *** *** *** '***' *** ***");
        }
        assertThat(given("{not json", "eyes").mask("{not json, eyes")).isEqualTo("***, ***");
    }

    @Test
    void theOtherStreamCannotSplitASecret(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("1.log");
        try (var log = new AttemptLog(file, given("hunter2"), _ -> {}, _ -> {});
                var streams = log.streams()) {
            streams.onLog(Stream.STDOUT, "key hun".getBytes(UTF_8));
            streams.onLog(Stream.STDERR, "(noise)".getBytes(UTF_8));
            streams.onLog(Stream.STDOUT, "ter2 hunt".getBytes(UTF_8));
        }
        assertThat(file).hasContent("key (noise)*** hunt");
    }

    @Test
    void aFloodKeepsItsStartAndItsEnd(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("1.log");
        try (var log = new AttemptLog(file, given(), _ -> {}, _ -> {})) {
            log.line("start");
            for (int megabytes = 0; megabytes < 20; megabytes++) {
                log.line("x".repeat(1 << 20));
            }
            log.line("end");
        }
        String text = Files.readString(file);
        assertThat(text.length()).isLessThan(17 << 20);
        assertThat(text.replaceAll("x+\n*", "")).matches("start\n\\[\\d+ bytes of the log are left out here]\nend\n");
    }
}
