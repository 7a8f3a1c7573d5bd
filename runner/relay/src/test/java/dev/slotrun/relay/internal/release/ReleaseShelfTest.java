package dev.slotrun.relay.internal.release;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slotrun.relay.Release;
import dev.slotrun.relay.Starter;
import dev.slotrun.relay.spi.PackageLocks;
import dev.slotrun.relay.spi.ReleaseShelf;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReleaseShelfTest {
    private static final String SCRIPT = "code/total/main.py";

    @TempDir
    Path root;

    private Path source;
    private Release release;
    private ReleaseShelf shelf;
    private int fetches;

    @BeforeEach
    void publish() throws IOException {
        source = root.toRealPath().resolve("source");
        Starter.write(source);
        List<String> files;
        try (Stream<Path> all = Files.walk(source)) {
            files = all.filter(Files::isRegularFile)
                    .map(file -> source.relativize(file).toString())
                    .sorted()
                    .toList();
        }
        release = new Release(
                "v1",
                "Workflow/source",
                ReleaseFiles.hash(source, files),
                Instant.EPOCH,
                List.of(),
                "invoice",
                files,
                2,
                Map.of());
        // A state folder may lie behind its operator's link.
        Path link = Files.createSymbolicLink(root.resolve("link"), Files.createDirectory(root.resolve("state")));
        shelf = new ReleaseShelf(link.resolve("copies"));
    }

    private Path fetch() throws IOException {
        return shelf.fetch("copy", release, PackageLocks.NONE, draft -> {
                    fetches++;
                    for (String name : release.files()) {
                        Files.createDirectories(draft.resolve(name).getParent());
                        Files.copy(source.resolve(name), draft.resolve(name));
                    }
                })
                .relay()
                .folder();
    }

    @ParameterizedTest
    @ValueSource(strings = {"changed", "removed", "added", "linked"})
    void anAlteredCopyIsRefusedAndFetchedAgain(String how) throws IOException {
        Path script = fetch().resolve(SCRIPT);
        fetch();
        assertThat(fetches).isEqualTo(1);
        switch (how) {
            case "changed" -> Files.writeString(script, "print(1)");
            case "removed" -> Files.delete(script);
            case "added" -> Files.createFile(script.resolveSibling("json.py"));
            default -> Files.createSymbolicLink(script.resolveSibling("json.py"), source.resolve(SCRIPT));
        }
        assertThat(shelf.check("copy", release, PackageLocks.NONE)).isEmpty();
        assertThat(fetch().resolve(SCRIPT)).hasSameBinaryContentAs(source.resolve(SCRIPT));
        assertThat(fetches).isEqualTo(2);
    }

    @Test
    void anAlteredSourceIsRefusedEachTimeAndNeverPutInPlace() throws IOException {
        Files.writeString(source.resolve(SCRIPT), "print(1)");
        assertThatThrownBy(this::fetch).hasMessageContaining("v1 changed after publishing");
        assertThatThrownBy(this::fetch).hasMessageContaining("v1 changed after publishing");
        assertThat(root.resolve("state/copies")).isEmptyDirectory();
    }
}
