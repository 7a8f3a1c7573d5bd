package dev.slotrun.internal.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.base.Reopener;
import dev.slotrun.staging.RunArea;
import dev.slotrun.staging.Scratch;
import dev.slotrun.staging.Sharing;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ScriptCopyTest {
    @Test
    void aBlockedFileIsLeftOutUnderAnyOfItsNames(@TempDir Path temp) throws IOException {
        Path folder = Files.createDirectory(temp.toRealPath().resolve("step"));
        for (String name : List.of("main.py", "beside.py", "key", "token")) {
            Files.writeString(folder.resolve(name), name);
        }
        Path alias = Files.createSymbolicLink(temp.resolve("alias"), folder);
        List<Path> blocked = List.of(alias.resolve("key"), folder.resolve("../step/token"));

        try (RunArea area = RunArea.create(temp.toRealPath());
                Scratch scratch = area.newScratch("own", Sharing.PRIVATE, Reopener.NONE)) {
            Path copy = ScriptCopy.stage(folder.resolve("main.py"), scratch, blocked);

            assertThat(copy.resolveSibling(".").toFile().list()).containsExactlyInAnyOrder("main.py", "beside.py");
        }
    }
}
