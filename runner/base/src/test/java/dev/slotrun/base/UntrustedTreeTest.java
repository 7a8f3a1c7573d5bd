package dev.slotrun.base;

import static java.nio.file.StandardOpenOption.APPEND;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.jimfs.Configuration;
import com.google.common.jimfs.Jimfs;
import dev.slotrun.base.UntrustedTree.Limits;
import dev.slotrun.base.UntrustedTree.TooLarge;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileSystem;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UntrustedTreeTest {
    private static final Limits ROOMY = Limits.of(10_000, 1 << 20);

    @TempDir
    Path folder;

    private Descriptor top;

    @BeforeEach
    void open() throws Exception {
        shell("mkdir top outside; echo secret >outside/f");
        top = Descriptor.open(folder.toRealPath().resolve("top"));
    }

    @AfterEach
    void nothingOutsideWasTouched() throws IOException {
        top.close();
        UntrustedTree.remove(folder.resolve("top"), Reopener.NONE);
        assertThat(folder.resolve("top")).doesNotExist();
        assertThat(folder.resolve("outside/f")).hasContent("secret");
    }

    @Test
    void aWalkShowsLinksAsLinksAndSkipsWhatItIsToldTo() throws Exception {
        shell("cd top; mkdir a skip; touch a/f skip/f; ln -s ../outside l; mkfifo p");
        List<String> seen = new ArrayList<>();

        tree(ROOMY)
                .walk(entry -> seen.add(entry.path() + ": " + entry.status().kind())
                        && !entry.name().equals("skip"));

        assertThat(seen)
                .containsExactly("a: a folder", "a/f: a file", "l: a symbolic link", "p: a FIFO", "skip: a folder");
    }

    @Test
    void aFolderSwappedForALinkDuringTheWalkLeadsNowhereElse() throws Exception {
        shell("mkdir top/a; touch top/a/own");
        List<String> seen = new ArrayList<>();

        tree(ROOMY).walk(entry -> {
            if (entry.path().equals("a")) {
                Files.move(folder.resolve("top/a"), folder.resolve("top/b"));
                Files.createSymbolicLink(folder.resolve("top/a"), folder.resolve("outside"));
            }
            return seen.add(entry.path());
        });

        assertThat(seen).containsExactly("a", "a/own");
    }

    @Test
    void sizeCountsBlocksUnderAnyNameAndNoHoles() throws Exception {
        shell("cd top; truncate -s 20G sparse; d=$(printf 'x\\351'); mkdir $d; head -c 1000000 /dev/urandom >$d/$d");

        assertThat(tree(ROOMY).diskBytes()).isBetween(1_000_000L, 1_200_000L);
    }

    @Test
    void aNameThatIsNotTextIsMarked() throws Exception {
        shell("cd top; touch a $(printf 'x\\351')");
        List<Boolean> text = new ArrayList<>();

        tree(ROOMY).walk(entry -> text.add(entry.hasTextName()));

        assertThat(text).containsExactly(true, false);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '`',
            value = {
                "ln -s ../outside/f l | 'l' is a symbolic link",
                "mkfifo p | 'p' is a FIFO",
                "touch 1 2 3 4 5 6 | more files and folders than the limit of 5",
                "mkdir -p 1/2/3/4 | deeper than the limit of 3",
                "truncate -s 20G sparse | more than the limit of 100 bytes"
            })
    void readingATreeRefusesByName(String script, String reason) throws Exception {
        shell("cd top; " + script);

        assertThatThrownBy(() -> tree(new Limits(3, 5, 100)).walk(entry -> {
                    if (!entry.status().isFolder()) {
                        entry.open().close();
                    }
                    return true;
                }))
                .hasMessageContaining(reason);
    }

    @Test
    void aFileThatGrowsWhileItIsReadMeetsTheLimit() throws Exception {
        shell("echo 1 >top/f");

        assertThatThrownBy(() -> tree(Limits.of(5, 100)).walk(entry -> {
                    try (InputStream in = entry.open()) {
                        Files.write(folder.resolve("top/f"), new byte[200], APPEND);
                        return in.readAllBytes().length > 0;
                    }
                }))
                .isInstanceOf(TooLarge.class);
    }

    @Test
    void removalTakesAnyDepthNameAndMode() throws Exception {
        shell("cd top; mkdir -p $(printf 'x\\351')/y $(printf 'd/%.0s' $(seq 1500)); ln -s ../../outside d/l;"
                + " mkdir -p c/c; touch c/c/f; chmod 0 c/c; chmod 500 c");
        assertThatThrownBy(() -> tree(ROOMY).walk(entry -> !entry.name().equals("c")))
                .isInstanceOf(TooLarge.class);

        for (String name : List.of("c", "d", "missing")) {
            UntrustedTree.remove(top, name, Reopener.NONE);
        }

        assertThat(folder.resolve("top").toFile().list()).hasSize(1);
    }

    @Test
    void aTreeInMemoryIsRemovedToo() throws IOException {
        try (FileSystem memory = Jimfs.newFileSystem(Configuration.unix())) {
            Files.createDirectories(memory.getPath("/t/" + "d/".repeat(30)));

            UntrustedTree.remove(memory.getPath("/t"), Reopener.NONE);

            assertThat(Files.exists(memory.getPath("/t"))).isFalse();
        }
    }

    private UntrustedTree tree(Limits limits) {
        return new UntrustedTree(top, limits, Reopener.NONE);
    }

    private void shell(String script) throws Exception {
        assertThat(new ProcessBuilder("sh", "-ec", script)
                        .directory(folder.toFile())
                        .start()
                        .waitFor())
                .isZero();
    }
}
