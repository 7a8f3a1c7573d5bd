package dev.slotrun.staging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slotrun.base.Reopener;
import dev.slotrun.staging.ResultCollector.Writer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LeftFolderTest {
    /** Has only the rights of "others" on what this test makes. */
    private static final Writer STRANGER = new Writer("id", 54321, 54321, false);

    @TempDir
    Path grant;

    private final Map<String, String> visited = new TreeMap<>();

    @Test
    void everyPathIsKeptExactly() throws Exception {
        collect("mkdir -p a/out/__pycache__ a/out/empty; cd a/out; printf 1 >artifact.toml; printf 2 >__pycache__/x;"
                + " chmod +x __pycache__/x");

        assertThat(visited).isEqualTo(Map.of("artifact.toml", "1 false", "__pycache__/x", "2 true"));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '`',
            value = {
                "mkdir a | did not make it",
                "mkdir a; touch a/out | out is a file",
                "mkdir a real; touch real/f; ln -s ../real a/out | out is a symbolic link",
                "mkdir -p real/out; touch real/out/f; ln -s real a | a is a symbolic link",
                "mkdir -p a/out; touch a/out/f; chmod 700 a | a is a folder that the command could not open",
                "mkdir -p a/out; touch f; ln -s ../../f a/out/l | 'l' is a symbolic link",
                "mkdir -p a/out; mkfifo a/out/p | 'p' is a FIFO",
                "mkdir -p a/out; touch a/out/s; chmod 600 a/out/s | 's' is a file that the command could not read",
                "mkdir -p a/out/d; touch a/out/d/s; chmod 700 a/out/d | 'd' is a folder that the command could not",
                "mkdir -p a/out; touch 'a/out/b\\s' | holds a backslash",
                "mkdir -p a/out; touch a/out/$(printf 'x\\351') | not UTF-8",
                "mkdir -p a/out; cd a/out; touch 1 2 3 4 5 6 7 8 9 10 11 | more files and folders than the limit"
            })
    void whatCannotBeTrustedIsRefusedUnread(String script, String reason) {
        assertThatThrownBy(() -> collect(script))
                .isInstanceOf(IOException.class)
                .hasMessageContaining(reason);
        assertThat(visited).isEmpty();
    }

    private void collect(String script) throws Exception {
        Process shell = new ProcessBuilder("sh", "-ec", "umask 022; chmod 755 .; " + script)
                .directory(grant.toFile())
                .start();
        assertThat(shell.waitFor()).isZero();
        Path real = grant.toRealPath();
        new LeftFolder(real, real.resolve("a/out"), STRANGER, Reopener.NONE)
                .forEach(
                        10,
                        (path, size, executable, content) ->
                                visited.put(path, new String(content.readAllBytes(), UTF_8) + " " + executable));
    }
}
