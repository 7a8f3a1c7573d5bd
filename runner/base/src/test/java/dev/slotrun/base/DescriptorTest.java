package dev.slotrun.base;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DescriptorTest {
    @TempDir
    Path top;

    private Path outside;

    @BeforeEach
    void plantLinks() throws IOException {
        top = top.toRealPath();
        outside = Files.createDirectory(top.resolve("outside"));
        Files.writeString(outside.resolve("private"), "secret");
        Files.createDirectory(top.resolve("work"));
        Files.createSymbolicLink(top.resolve("work/to-folder"), outside);
        Files.createSymbolicLink(top.resolve("work/to-file"), outside.resolve("private"));
        Files.createSymbolicLink(top.resolve("work/to-nothing"), outside.resolve("new"));
    }

    @Test
    void nothingIsReadOrMadeThroughALink() throws IOException {
        try (Descriptor work = Descriptor.openFolder(top.resolve("work"))) {
            assertThatThrownBy(() -> work.folder("to-folder")).hasMessageContaining("work/to-folder: a symbolic link");
            assertThatThrownBy(() -> work.makeFolder("to-folder", 0700)).hasMessageContaining("symbolic link");
            assertThatThrownBy(() -> work.create("to-nothing", 0600)).isInstanceOf(FileAlreadyExistsException.class);
            assertThatThrownBy(() -> work.create("to-folder/new", 0600)).isInstanceOf(IllegalArgumentException.class);
        }
        for (String path : List.of("work/to-file", "work/to-folder/private")) {
            assertThatThrownBy(() -> Descriptor.read(top.resolve(path), 100)).hasMessageContaining("symbolic link");
        }
        assertThat(outside.toFile().list()).containsExactly("private");
    }

    @Test
    void renamingAndRemovingActOnTheLinkItself() throws IOException {
        try (Descriptor work = Descriptor.openFolder(top.resolve("work"))) {
            work.create("draft", 0666).close();
            work.rename("draft", work, "to-file");
            work.remove("to-folder");
            assertThat(work.names(10)).containsExactlyInAnyOrder("to-file", "to-nothing");
        }
        assertThat(FileStatus.of(top.resolve("work/to-file")).permissions()).isEqualTo(0666);
        assertThat(outside.resolve("private")).hasContent("secret");
    }

    @Test
    void anOpenFolderStaysTheSameOneWhenItsNameIsTakenByALink() throws IOException {
        try (Descriptor work = Descriptor.openFolder(top.resolve("work"))) {
            Files.move(top.resolve("work"), top.resolve("moved"));
            Files.createSymbolicLink(top.resolve("work"), outside);
            work.makeFolder("made", 0700).close();
        }
        assertThat(top.resolve("moved/made")).isDirectory();
        assertThat(outside.resolve("made")).doesNotExist();
    }

    @Test
    void aSparseFileTakesOnlyItsBlocksAndIsNotReadPastALimit() throws IOException {
        try (Descriptor work = Descriptor.openFolder(top.resolve("work"))) {
            try (FileChannel sparse = work.create("sparse", 0600)) {
                sparse.write(ByteBuffer.allocate(1), 20L << 30);
            }
            try (Descriptor sparse = work.child("sparse")) {
                assertThat(sparse.status().allocated()).isBetween(1L, 4L << 20);
            }
        }
        assertThatThrownBy(() -> Descriptor.read(top.resolve("work/sparse"), 100))
                .hasMessageContaining("over the limit of 100");
    }

    @Test
    void anEntryWhoseNameIsNotTextIsOpened() throws IOException {
        Files.writeString(Path.of(URI.create(outside.toUri() + "a%FF+%20b")), "12345678");
        try (Descriptor folder = Descriptor.openFolder(outside);
                Stream<Path> entries = Files.list(folder.path());
                Descriptor odd = folder.child(entries.filter(entry -> !entry.endsWith("private"))
                        .findFirst()
                        .orElseThrow())) {
            assertThat(odd.status().size()).isEqualTo(8);
        }
    }
}
