package dev.slotrun.relay.internal.text;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.fail;

import dev.slotrun.Json;
import dev.slotrun.relay.engine.Retry;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Chars;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TemplateTest {
    private static String render(String template, String input) {
        return Template.parse(template, malformed -> fail(malformed))
                .render(reference -> switch (ValueText.at(Json.parse(input), reference)) {
                    case ValueText.Lookup.Found(String text) -> text;
                    case ValueText.Lookup.Missing(String reason) -> "MISSING " + reason;
                });
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            2.0                        | 2
            100                        | 100
            100.0                      | 100
            -0.0                       | 0
            1.50e2                     | 150
            1E-7                       | 0.0000001
            9223372036854775809        | 9223372036854775809
            0.12345678901234567890123  | 0.12345678901234567890123
            1e999999999                | 1e999999999
            null                       | null
            true                       | true
            "a\\"b"                    | a"b
            {"b":[1.0,"<é>"],"a":null} | {"a":null,"b":[1,"<é>"]}
            {"😀":1,"ﬁ":2}             | {"ﬁ":2,"😀":1}
            """)
    void rendersEachKindOfValue(String json, String text) {
        assertThat(render("{{ input.v }}", "{\"v\":" + json + "}")).isEqualTo(text);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {{input.rows.1.n}}        | 7
            {{input.map.0}}           | zero
            {{input.twice}}           | last
            {"n":{{input.rows.1.n}}}  | {"n":7}
            {"a":{"b":1}}             | {"a":{"b":1}}
            \\{{input}}               | {{input}}
            {{input.row}}             | MISSING input has no 'row'; its keys are map, rows, twice, twice
            {{input.rows.2}}          | MISSING input.rows has no '2'; it is an array with the indexes 0 to 1
            {{input.rows.0.n}}        | MISSING input.rows.0 is null, which has no key 'n'
            """)
    void followsPaths(String template, String text) {
        String input = """
                {"rows":[null,{"n":7}],"map":{"0":"zero"},"twice":"first","twice":"last"}""";
        assertThat(render(template, input)).isEqualTo(text);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {{input["a.b"]}}            | {"":[5],"c":1,"}}\\"":2}
            {{ input["a.b"].c }}        | 1
            {{input.["a.b"]["c"]}}      | 1
            {{input["a\\u002eb"][""].0}} | 5
            {{input["a.b"]["}}\\""]}}    | 2
            {{input.tags[]}}            | 3
            {{"kept":["}"]}}            | {{"kept":["}"]}}
            {{input.a.b}}               | MISSING input has no 'a'; its keys are a.b, tags[]; a key with a dot is written ["a.b"]
            {{input["a.b"].c.d}}        | MISSING input["a.b"].c is a number, which has no key 'd'
            """)
    void reachesAnyKeyInQuotes(String template, String text) {
        String input = """
                {"a.b":{"c":1,"}}\\"":2,"":[5]},"tags[]":3}""";
        assertThat(render(template, input)).isEqualTo(text);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "{{input[\"a]}}",
                "{{input[\"\\x\"]}}",
                "{{input[\"a\"]b}}",
                "{{input['a']}}",
                "{{name}}",
                "{{}}",
                "{{steps.a}}",
                "{{steps.a.result}}",
                "{{input..a}}",
                "{{input.a"
            })
    void reportsWhatIsNoReference(String text) {
        List<String> malformed = new ArrayList<>();
        Template.parse("say " + text + " now", malformed::add);
        assertThat(malformed).containsExactly(text);
    }

    @Property(seed = "3", tries = 300)
    void insertedTextIsNeverScanned(@ForAll @Chars({'{', '}', '\\', '$', '0', '"', '\n', 'é'}) String text) {
        String value = text + "{{input.v}}";
        assertThat(render(
                        "<{{input.v}}|{{input.v}}>", Json.of(Map.of("v", value)).toString()))
                .isEqualTo("<" + value + "|" + value + ">");
    }

    @Property(seed = "3", tries = 300)
    void numbersKeepTheirValue(@ForAll long digits, @ForAll @IntRange(min = -40, max = 40) int scale) {
        BigDecimal number = BigDecimal.valueOf(digits, scale);
        assertThat(render("{{input}}", number.toString()))
                .isEqualTo(number.stripTrailingZeros().toPlainString());
    }

    @Test
    void theBackoffDoublesUpToFiveMinutes() {
        Retry retry = new Retry(1000, 2000);
        assertThat(List.of(1, 2, 3, 999).stream()
                        .map(failures -> retry.waitAfter(failures).toSeconds()))
                .containsExactly(2L, 4L, 8L, 300L);
    }
}
