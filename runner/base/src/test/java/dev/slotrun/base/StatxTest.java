package dev.slotrun.base;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StatxTest {
    @Test
    void itAgreesWithTheJdk(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("file"), "text");
        Path link = Files.createSymbolicLink(folder.resolve("link"), file);

        for (Path path : List.of(folder, file, link, Path.of("/dev/null"))) {
            assertThat(Statx.of(Descriptor.AT_FDCWD, path.toString()))
                    .usingRecursiveComparison()
                    .ignoringFields("allocated")
                    .isEqualTo(FileStatus.of(path, NOFOLLOW_LINKS));
        }
        assertThat(Statx.of(Descriptor.AT_FDCWD, folder.resolve("absent").toString()))
                .isNull();
    }
}
