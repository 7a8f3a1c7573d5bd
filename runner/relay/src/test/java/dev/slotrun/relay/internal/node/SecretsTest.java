package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchIllegalArgumentException;

import dev.slotrun.Json;
import dev.slotrun.LogListener.Stream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Chars;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SecretsTest {
    private static Secrets given(String... values) {
        Map<String, String> environment = new HashMap<>();
        List<String> names = new ArrayList<>();
        for (String value : values) {
            names.add("N" + names.size());
            environment.put("SECRET_" + names.getLast(), value);
        }
        return new Secrets(environment, names);
    }

    @Test
    void whatARunWasNotGivenIsNeitherMaskedNorHeldBack() {
        var environment = Map.of("SECRET_A", "mine", "SECRET_B", "theirs", "OPENAI_API_KEY", "sk-0123456789");
        String guesses = "theirs sk-0123456789 thei";
        assertThat(new Secrets(environment, List.of("A")).masker().next(("mine " + guesses).getBytes(UTF_8)))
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
        StreamMasker masker = secrets.masker();
        byte[] bytes = log.getBytes(UTF_8);
        var shown = new ByteArrayOutputStream();
        for (int at = 0; at < bytes.length; at += chunk) {
            shown.writeBytes(masker.next(Arrays.copyOfRange(bytes, at, Math.min(bytes.length, at + chunk))));
        }
        shown.writeBytes(masker.finish());
        assertThat(shown.toString(UTF_8)).isEqualTo(secrets.mask(log)).doesNotContain(first, second);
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

    @Test
    void theOtherStreamCannotSplitASecret(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("1.log");
        try (var log = new AttemptLog(file, given("hunter2"), _ -> {});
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
        try (var log = new AttemptLog(file, given(), _ -> {})) {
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
