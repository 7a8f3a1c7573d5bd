package dev.slotrun.relay.internal.node;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.Json;
import dev.slotrun.base.Reopener;
import dev.slotrun.relay.spi.RunFolder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RunFilesTest {
    @Test
    void aRunWhoseNodesAreEachWithinTheLimitsCanBeMeasured(@TempDir Path runs) throws IOException {
        RunFolder run = new RunFolder(runs.toRealPath().resolve("one"));
        new RunFiles(run).create(Json.parse("{}"));
        Path deepest = run.nodeFolder("node").resolve("d/".repeat(RunFiles.LIMITS.depth() - 1));
        Files.writeString(Files.createDirectories(deepest).resolve("file"), "text");
        long node = RunFiles.diskBytes(run.nodeFolder("node"), Reopener.NONE);
        assertThat(new RunFiles(run).diskBytes(Set.of(), Reopener.NONE)).isGreaterThan(node);
    }
}
