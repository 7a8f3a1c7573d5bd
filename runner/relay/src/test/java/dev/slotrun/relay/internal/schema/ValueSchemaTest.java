package dev.slotrun.relay.internal.schema;

import static dev.slotrun.relay.internal.text.ValueText.quoted;
import static dev.slotrun.relay.spi.Relay.Rules.CURRENT;
import static dev.slotrun.relay.spi.Relay.Rules.FIRST;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import com.networknt.schema.regex.JDKRegularExpressionFactory;
import com.networknt.schema.regex.RegularExpression;
import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ValueSchemaTest {
    private static final String COMPANY = "\"International Business Machines Corporation of Northern America Inc.\"";

    private static Optional<String> check(String schema, String value) {
        return ValueSchema.of(Json.parse(schema), CURRENT).violations(Json.parse(value), new Cancellation(), () -> {});
    }

    private static String pattern(String pattern) {
        return "{\"pattern\":" + quoted(pattern) + "}";
    }

    /** A lookahead that always holds sends the same pattern to the other engine. */
    @ParameterizedTest
    @CsvSource(delimiterString = " ~ ", quoteCharacter = '`', textBlock = """
            b                         ~ "abc"            ~ "ac"
            ^abc$                     ~ "abc"            ~ "abc\\n"
            ^abc                      ~ "abc"            ~ "x\\nabc"
            ^\\d\\w$                  ~ "1a"             ~ "1é"
            ^\\s+$                    ~ "\\u00a0\\ufeff\\u000b" ~ "\\u0085"
            ^[^\\S\\n]$               ~ "\\u2003"        ~ "\\n"
            ^.$                       ~ "😀"             ~ "\\u2028"
            ^\\ud83d\\ude00\\u{1F600}$ ~ "😀😀"          ~ "😀"
            ^\\p{Letter}\\p{Lu}\\P{L}$ ~ "éẞ1"           ~ "éß1"
            ^\\p{Script=Greek}$       ~ "λ"              ~ "l"
            ^[^][\\w-.]\\cJ[[]$       ~ "\\n-\\n["       ~ "\\n,\\n["
            a[]|b                     ~ "b"              ~ "a"
            \\bcaf\\b                 ~ "café"           ~ "cafe"
            ^a{2}?b{,1}$              ~ "aab{,1}"        ~ "b{,1}"
            ^(?<q>['x])a\\k<q>\\1$    ~ "xaxx"           ~ "xa'x"
            ^(?:(a)|b)\\1c$           ~ "bc"             ~ "ac"
            ^(?!\\s*$).+(?<!x)$       ~ " a"             ~ "  "
            ^a{1,2000}$               ~ "aa"             ~ ""
            ^((a{100}){20})?b         ~ "b"              ~ "ab"
            (?i)^[^a]b\\Z             ~ "xB"             ~ "Ab"
            (?ms)^a.b$                ~ "x\\na\\nb\\ny"  ~ "xa\\nb"
            """)
    void patternsFollowEcma262OnBothEngines(String pattern, String fits, String misses) {
        for (String schema : new String[] {pattern(pattern), pattern("(?=)" + pattern)}) {
            assertThat(check(schema, fits)).isEmpty();
            assertThat(check(schema, misses).orElseThrow()).contains("does not match");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"(", "a)", "[a", "a**", "[z-a]", "a{2,1}", "\\p{Nothing}", "\\q", "\\", "\\k<x>", "(a)\\2"})
    void aWrongPatternIsRefused(String pattern) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> ValueSchema.of(Json.parse(pattern(pattern)), CURRENT))
                .withMessageContaining("the pattern");
    }

    private static boolean fits(ValueSchema schema, String text) {
        return schema.violations(Json.parse(quoted(text)), new Cancellation(), () -> {})
                .isEmpty();
    }

    private static ValueSchema underFirstRules(String pattern) {
        return ValueSchema.of(Json.parse(pattern(pattern)), FIRST);
    }

    @ParameterizedTest
    @CsvSource(delimiterString = " ~ ", quoteCharacter = '`', textBlock = """
            ^\\Qa.$\\E$          ~ a.$   ~ ab$
            ^a\\hb$              ~ a b   ~ ahb
            (?x)^a b$ # note     ~ ab    ~ a b
            ^[a-z&&[^c]]$        ~ a     ~ c
            ^[a-c&&b-d]$         ~ b     ~ &
            ^[a[0-9]]$           ~ 1     ~ a]
            ^\\p{Alpha}+$        ~ cafe  ~ café
            ^\\p{Letter}\\0101$  ~ éA    ~ 1A
            """)
    void anEarlierReleasesPatternIsJavas(String pattern, String fitting, String missing) {
        String inDraft7 =
                "{\"$schema\":\"http://json-schema.org/draft-07/schema#\",\"pattern\":" + quoted(pattern) + "}";
        for (String source : List.of(pattern(pattern), inDraft7)) {
            var schema = ValueSchema.of(Json.parse(source), FIRST);
            assertThat(fits(schema, fitting)).isTrue();
            assertThat(fits(schema, missing)).isFalse();
        }
    }

    /** The library's own engine is the one that such a release was published under. */
    @Test
    void anEarlierReleaseGetsTheVerdictsThatItDid() {
        String[] parts = "a b - . ^ $ [ [^ ] ] ( (?: ) | * + ? {2} {1,} & \\s \\S \\w \\W \\d \\n \\- \\. \\x2d \\b"
                .split(" ", -1);
        String[] letters = {"a", "b", "-", "&", "]", "^", "1", " ", "\n", "\u0085", "\u00a0", "\u2028", "é", "😀"};
        Random random = new Random(16);
        int compared = 0;
        while (compared < 1500) {
            String pattern = anyOf(parts, 1 + random.nextInt(7), random);
            RegularExpression before;
            try {
                before = JDKRegularExpressionFactory.getInstance().getRegularExpression(pattern);
            } catch (IllegalArgumentException neverPublished) {
                continue;
            }
            ValueSchema now = underFirstRules(pattern);
            for (int n = 0; n < 12; n++) {
                String text = anyOf(letters, n % 4, random);
                assertThat(fits(now, text))
                        .as("%s on %s", pattern, quoted(text))
                        .isEqualTo(before.matches(text));
            }
            compared++;
        }
    }

    private static String anyOf(String[] choices, int count, Random random) {
        return random.ints(count, 0, choices.length).mapToObj(at -> choices[at]).collect(Collectors.joining());
    }

    @Test
    void anEarlierReleasesPatternKeepsToTheSameTime() {
        assertThat(fits(underFirstRules("^([A-Za-z]+ ?){1,20}$"), COMPANY.replace("\"", "")))
                .isFalse();
        assertThat(fits(underFirstRules("^(.|\\n)*$"), "a line é\n".repeat(20_000)))
                .isTrue();
        Cancellation stop = new Cancellation();
        Runnable soon = () ->
                CompletableFuture.delayedExecutor(100, TimeUnit.MILLISECONDS).execute(stop::cancel);
        assertThat(underFirstRules("^(\\p{Alpha}+\\h?){1,20}$").violations(Json.parse(COMPANY), stop, soon))
                .contains("it cannot be checked: the check was stopped");
    }

    @Test
    void aPatternThatWouldBacktrackGetsItsVerdict() {
        assertThat(check(pattern("^([A-Za-z]+ ?){1,20}$"), COMPANY).orElseThrow())
                .contains("does not match");
    }

    @Test
    void longTextFitsAnOrdinaryPattern() {
        assertThat(check(pattern("^(.|\\n)*$"), quoted("a line é\n".repeat(200_000))))
                .isEmpty();
        assertThat(check(pattern("^(?!\\s*$)(.|\\n)*$"), quoted("a line é\n".repeat(20_000))))
                .isEmpty();
        assertThat(check(pattern("^(?!\\s*$)(.|\\n)*$"), quoted("a".repeat(2_000_000)))
                        .orElseThrow())
                .contains("characters at most");
    }

    @Test
    void longChecksLeaveVirtualThreadsTheirTurn() throws InterruptedException {
        var schema = ValueSchema.of(Json.parse(pattern("^(?!x)([A-Za-z]+ ?){1,20}$")), CURRENT);
        int count = Runtime.getRuntime().availableProcessors();
        CountDownLatch started = new CountDownLatch(count);
        Cancellation stop = new Cancellation();
        for (int n = 0; n < count; n++) {
            Thread.startVirtualThread(() -> schema.violations(Json.parse(COMPANY), stop, started::countDown));
        }
        try {
            started.await();
            assertThat(Thread.startVirtualThread(() -> {}).join(Duration.ofSeconds(60)))
                    .isTrue();
        } finally {
            stop.cancel();
        }
    }

    @Test
    void aStopEndsAnyCheck() {
        String doubling = IntStream.range(0, 60)
                .mapToObj(n -> "\"d%d\":{\"allOf\":[{\"$ref\":\"#/$defs/d%d\"},{\"$ref\":\"#/$defs/d%2$d\"}]}"
                        .formatted(n, n + 1))
                .collect(Collectors.joining(",", "{\"$ref\":\"#/$defs/d0\",\"$defs\":{", ",\"d60\":true}}"));
        String[][] endless = {
            {pattern("^(?!x)([A-Za-z]+ ?){1,20}$"), COMPANY},
            {pattern("(a?){900}(a|b){900}c"), quoted("a".repeat(20 << 20))},
            {doubling, "1"}
        };
        for (String[] pair : endless) {
            Cancellation stop = new Cancellation();
            Runnable soon = () -> CompletableFuture.delayedExecutor(100, TimeUnit.MILLISECONDS)
                    .execute(stop::cancel);
            assertThat(ValueSchema.of(Json.parse(pair[0]), CURRENT).violations(Json.parse(pair[1]), stop, soon))
                    .contains("it cannot be checked: the check was stopped");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiterString = " ~ ", textBlock = """
            {"format":"date"}                                   ~ "2024-02-29"     ~ "tomorrow"
            {"format":"email"}                                  ~ "a@example.org"  ~ "a"
            {"format":"date-time"}                              ~ "2024-02-29T10:00:00Z" ~ "2024-02-29"
            {"format":"uri"}                                    ~ "https://example.org/a" ~ "a b"
            {"format":"uuid"}                                   ~ 5                ~ "5"
            {"format":"regex"}                                  ~ "a+"             ~ "("
            {"format":"phone","type":"string"}                  ~ "call me"        ~ 1
            {"properties":{"a":{"type":"string"}}}              ~ {"a":1,"\\u0061":""} ~ {"a":"","b":1,"a":1}
            {"required":["é",""],"maxProperties":2}             ~ {"\\u00e9":1,"":1,"é":2} ~ {"e":1,"":1}
            {"uniqueItems":true}                                ~ [1,"1",[1],{"a":1},true] ~ [{"a":1,"b":2},0,{"b":2.0,"a":1}]
            {"enum":[1,[2,{"a":3}]]}                            ~ [2.0,{"a":3}]    ~ [2]
            {"const":{"a":[1,"x"]}}                             ~ {"a":[1,"x"]}    ~ {"a":[1,"y"]}
            {"type":"integer","maximum":9223372036854775808}    ~ 1e3              ~ 9223372036854775809
            {"multipleOf":2}                                    ~ 1e999            ~ 1e999999999
            {"prefixItems":[true],"contains":{"const":2},"unevaluatedItems":false} ~ [1,2] ~ [1,2,3]
            {"items":{"allOf":[{"properties":{"a":{"properties":{"b":true}}}}],"unevaluatedProperties":false}} ~ [{"a":{"b":1}},{"a":1}] ~ [{"a":1},{"b":1}]
            {"$schema":"http://json-schema.org/draft-07/schema#","uniqueItems":true} ~ [] ~ [1,1.0]
            """)
    void keywordsJudgeAValueWhereItLies(String schema, String fits, String misses) {
        assertThat(check(schema, fits)).isEmpty();
        assertThat(check(schema, misses)).isPresent();
    }

    @Test
    void aFloodOfErrorsIsCutAndChangesNoVerdict() {
        String zeros = "[" + "0,".repeat(50_000) + "0]";
        String texts = "{\"items\":{\"type\":\"string\"}}";
        assertThat(check(texts, zeros).orElseThrow())
                .startsWith("$[0]: integer found")
                .endsWith("and many more");
        assertThat(check("{\"not\":" + texts + "}", zeros)).isEmpty();
        assertThat(check("{\"anyOf\":[" + texts + ",{\"type\":\"array\"}]}", zeros))
                .isEmpty();
        assertThat(check(
                        "{\"uniqueItems\":true}",
                        Json.of(IntStream.range(0, 50_000).toArray()).toString()))
                .isEmpty();
    }
}
