package dev.slotrun.internal.command;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.List;
import java.util.stream.Collectors;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Assume;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PlainCallTest {
    @Test
    void splitsAChainOfQuotedWords() {
        assertThat(PlainCall.split(" python3 -c 'it'\"'\"'s\n$x' &&\n python3 a\\ b \"c\\\"\\d\" ''\n"))
                .contains(List.of(List.of("python3", "-c", "it's\n$x"), List.of("python3", "a b", "c\"\\d", "")));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "a $x",
                "a \"$x\"",
                "a `b`",
                "a *",
                "a ~",
                "a; b",
                "a & b",
                "a &&",
                "a &&& b",
                "a | b",
                "a > b",
                "a\nb",
                "a\n&& b",
                "a 'b",
                "a #",
                "a\\",
                "a (b)",
                "a {b,c}"
            })
    void leavesEverythingElseToTheShell(String line) {
        assertThat(PlainCall.split(line)).isEmpty();
    }

    @Property(seed = "1", tries = 20_000)
    void quotedWordsComeBackAsTheyWere(@ForAll("lines") String first, @ForAll String second) {
        String line = "'%s' '%s'".formatted(first.replace("'", "'\\''"), second.replace("'", "'\\''"));

        assertThat(PlainCall.split(line)).contains(List.of(List.of(first, second)));
        PlainCall.split(first + second)
                .ifPresent(commands -> assertThat(commands).isNotEmpty().noneMatch(List::isEmpty));
    }

    @Property(seed = "2", tries = 3000, maxDiscardRatio = 30)
    void whatItAcceptsMeansTheSameToTheShell(@ForAll("lines") String arguments) throws IOException {
        List<List<String>> commands = PlainCall.split("show " + arguments).orElse(List.of());
        Assume.that(!commands.isEmpty()
                && commands.stream().allMatch(words -> words.getFirst().equals("show")));

        Process shell = new ProcessBuilder("/bin/sh").redirectErrorStream(true).start();
        try (var script = shell.getOutputStream()) {
            script.write(("show() { printf '<%s>' show \"$@\"; }\nshow " + arguments).getBytes(UTF_8));
        }

        assertThat(new String(shell.getInputStream().readAllBytes(), UTF_8))
                .isEqualTo(commands.stream()
                        .flatMap(List::stream)
                        .map(word -> "<" + word + ">")
                        .collect(Collectors.joining()));
    }

    @Provide
    Arbitrary<String> lines() {
        return Arbitraries.of(
                        "a",
                        "é",
                        " ",
                        " ",
                        "\t",
                        "\n",
                        "\r",
                        "'",
                        "'",
                        "\"",
                        "\"",
                        "\\",
                        "$",
                        "`",
                        " && show ",
                        "&",
                        "=",
                        "%",
                        "*",
                        "#",
                        "~",
                        "!",
                        ";")
                .list()
                .ofMaxSize(8)
                .map(pieces -> String.join("", pieces));
    }
}
