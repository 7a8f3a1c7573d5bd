package dev.slotrun.relay.internal.node;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.Json;
import dev.slotrun.base.Reopener;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RunFolderTest {
    @Test
    void aRunWhoseNodesAreEachWithinTheLimitsCanBeMeasured(@TempDir Path runs) throws IOException {
        RunFolder run = new RunFolder(runs.toRealPath().resolve("one"));
        run.create(Json.parse("{}"));
        Path deepest = run.nodeFolder("node").resolve("d/".repeat(RunFolder.LIMITS.depth() - 1));
        Files.writeString(Files.createDirectories(deepest).resolve("file"), "text");
        long node = RunFolder.diskBytes(run.nodeFolder("node"), Reopener.NONE);
        assertThat(run.diskBytes(Reopener.NONE)).isGreaterThan(node);
    }
}
