package dev.slotrun.internal.packages;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HostConfigTest {
    @TempDir
    Path home;

    @Test
    void theFirstDefaultIndexWinsAndTheOthersAddUp() throws IOException {
        write("xdg/pip/pip.conf", "[global]\nindex-url = http://system/\n");
        write(".config/pip/pip.conf", """
                [install]
                index_url\u00a0: http://install/
                [global]
                index-url = http://global/
                ; one a line
                extra-index-url =
                    http://one/
                    http://two/
                """);
        assertThat(configuration(Map.of()))
                .containsSubsequence("http://one/", "http://two/", "\"http://install/\"\ndefault = true")
                .doesNotContain("http://global/", "http://system/");
        write(
                "xdg/uv/uv.toml",
                "index-url = 'http://top/'\nfind-links = ['my, wheels']\n[pip]\nindex-url = 'http://uv/'\n");
        write(".config/uv/uv.toml", "[[index]]\nname = 'in-house'\nurl = 'http://named/'\n");
        assertThat(configuration(Map.of("UV_INDEX_IN_HOUSE_USERNAME", "me", "UV_INDEX_IN_HOUSE_PASSWORD", "a b")))
                .containsSubsequence(
                        home + "/xdg/uv/my%2C%20wheels",
                        "http://me:a%20b@named/",
                        "http://one/",
                        "\"http://uv/\"\ndefault");
        assertThat(configuration(Map.of("PIP_INDEX_URL", "http://variable/")))
                .contains("\"http://variable/\"\ndefault");
        assertThat(configuration(Map.of("UV_NO_CONFIG", "1", "PIP_CONFIG_FILE", "/dev/null")))
                .doesNotContain("http");
    }

    @Test
    void aDamagedFileStopsTheInstallationAndIsNotQuoted() throws IOException {
        for (String file : List.of(".pip/pip.conf", ".config/uv/uv.toml")) {
            write(file, "index-url = http://me:secret@host/\n");
            assertThatThrownBy(() -> configuration(Map.of()))
                    .hasMessageContaining(file)
                    .hasMessageNotContaining("secret");
        }
    }

    private String configuration(Map<String, String> more) {
        Map<String, String> variables = new HashMap<>(more);
        variables.putAll(Map.of("HOME", home.toString(), "XDG_CONFIG_DIRS", home + "/xdg"));
        return new IndexSettings(HostConfig.layers(variables, home.resolve("bin/python3")))
                .configuration(List.of(), Optional.empty());
    }

    private void write(String name, String text) throws IOException {
        Files.createDirectories(home.resolve(name).getParent());
        Files.writeString(home.resolve(name), text);
    }
}
