package dev.slotrun.base;

import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import java.util.HexFormat;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StrictJsonTest {
    private static final String GAP = "~";

    @Property(seed = "1", tries = 2000)
    void onlyTheWhitespaceBetweenTokensIsDropped(@ForAll("values") String value) throws MalformedJsonException {
        byte[] spaced = ("\uFEFF" + value.replace(GAP, " \r\n\t")).getBytes(UTF_8);

        assertThat(new String(StrictJson.compact(spaced), UTF_8)).isEqualTo(value.replace(GAP, ""));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                " ",
                "NaN",
                "-Infinity",
                "01",
                "1.",
                "+1",
                "[1,]",
                "{a:1}",
                "'a'",
                "\"\n\"",
                "\"\\x\"",
                "1 1",
                "{}}",
                "[]//",
                "tru",
                "1\0",
                "\uFEFF\uFEFF1"
            })
    void refusesWhatTheStandardDoes(String text) {
        assertRefused(text.getBytes(UTF_8));
    }

    @Test
    void refusesOtherEncodings() {
        assertRefused("[1]".getBytes(UTF_16LE));
        assertRefused(HexFormat.of().parseHex("22c0af22"));
        assertRefused(HexFormat.of().parseHex("22eda08022"));
    }

    @Provide
    Arbitrary<String> values() {
        Arbitrary<String> scalars = Arbitraries.of(
                "null",
                "-0.0",
                "1E+400",
                "123456789012345678901234567890",
                "\"a b\"",
                "\"\\\\\"",
                "\"\\\" \\u0000\"",
                "\"é🙂\"");
        return Arbitraries.recursive(
                () -> scalars,
                inner -> Arbitraries.oneOf(
                        inner.list().ofMaxSize(3).map(items -> "[~" + String.join("~,~", items) + "]~"),
                        inner.map(item -> "~{~\" k \"~:~" + item + "~}")),
                0,
                4);
    }

    private static void assertRefused(byte[] bytes) {
        assertThatExceptionOfType(MalformedJsonException.class)
                .isThrownBy(() -> StrictJson.compact(bytes))
                .withMessageMatching("(?s)line \\d+, column \\d+: [^`]+");
    }
}
