package dev.slotrun.staging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import com.google.common.jimfs.Configuration;
import com.google.common.jimfs.Jimfs;
import dev.slotrun.base.Reopener;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ScratchTest {
    private final FileSystem disk = Jimfs.newFileSystem(Configuration.unix().toBuilder()
            .setAttributeViews("posix")
            .setMaxSize(1 << 20)
            .build());
    private Path base;
    private RunArea area;

    @BeforeEach
    void makeArea() throws IOException {
        base = Files.createDirectory(disk.getPath("/run"));
        area = RunArea.create(base);
    }

    @AfterEach
    void closeDisk() throws IOException {
        disk.close();
    }

    @Test
    void eachCommandGetsItsOwnHelperUntilItsScratchCloses() throws IOException {
        try (Scratch kept = newScratch(Sharing.PRIVATE)) {
            Path first = kept.stageHelper(Map.of("input.json", new byte[] {'1'}));
            try (Scratch closed = newScratch(Sharing.PRIVATE)) {
                assertThat(closed.stageHelper(Map.of())).isNotEqualTo(first);
            }

            assertThat(first.getFileName()).hasToString("output-helper-" + kept.id());
            assertThat(first.resolve(Scratch.HELPER_FILE)).content().contains("def set_output");
            assertThat(first.resolve("input.json")).hasContent("1");
        }
        assertThat(area.folder().resolve("slot")).isEmptyDirectory();
    }

    @Test
    void onlySlotsShareOneCopyOfTheHelper() throws IOException {
        Sharing slots = (_, _) -> {};
        try (Scratch first = newScratch(slots);
                Scratch second = newScratch(slots);
                Scratch own = newScratch(Sharing.PRIVATE)) {
            Path copy = first.stageHelper(Map.of()).resolve(Scratch.HELPER_FILE);

            assertThat(Files.isSameFile(copy, second.stageHelper(Map.of()).resolve(Scratch.HELPER_FILE)))
                    .isTrue();
            assertThat(Files.isSameFile(copy, own.stageHelper(Map.of()).resolve(Scratch.HELPER_FILE)))
                    .isFalse();
        }
        assertThat(area.folder().resolve("slot")).isEmptyDirectory();
    }

    @Test
    void aFullDiskLeavesNothing() throws IOException {
        try (Scratch scratch = newScratch(Sharing.PRIVATE)) {
            assertThatIOException()
                    .isThrownBy(() -> scratch.stageHelper(Map.of("input.json", new byte[2 << 20])))
                    .withMessageContaining("out of disk space");
        }
        assertThat(area.folder().resolve("slot")).isEmptyDirectory();
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3, 4})
    void aFailureAtAnyStepLeavesNothing(int failing) throws IOException {
        AtomicInteger calls = new AtomicInteger();
        Sharing faulty = (_, use) -> {
            if (use != Sharing.Use.PASS_THROUGH && calls.incrementAndGet() == failing) {
                throw new IOException("injected");
            }
        };
        try (Scratch scratch = newScratch(faulty)) {
            assertThatIOException().isThrownBy(() -> scratch.stageHelper(Map.of("input.json", new byte[1])));
        }
        assertThat(area.folder().resolve("slot")).isEmptyDirectory();
    }

    @Test
    void removalFollowsNoLinkAndTakesAnyDepth() throws IOException {
        Path outside =
                Files.writeString(Files.createDirectory(disk.getPath("/home")).resolve("f"), "kept");
        try (Scratch scratch = newScratch(Sharing.PRIVATE)) {
            Path deep = Files.createDirectories(scratch.writableFolder("output").resolve("d/".repeat(50)));
            Files.createSymbolicLink(deep.resolve("link"), outside.getParent());
        }
        assertThat(area.folder().resolve("slot")).isEmptyDirectory();
        assertThat(outside).hasContent("kept");
    }

    @Test
    void aSweepRemovesDeadAreasAndNothingElse() throws IOException {
        Files.createDirectories(base.resolve("0dead000-0000/slot/output-helper-1"));
        Path foreign = Files.createDirectory(base.resolve("notes"));
        try (RunArea living = RunArea.create(base)) {
            area.sweep(Reopener.NONE);

            try (var left = Files.list(base)) {
                assertThat(left).containsExactlyInAnyOrder(area.folder(), living.folder(), foreign);
            }
        }
    }

    private Scratch newScratch(Sharing sharing) throws IOException {
        return area.newScratch("slot", sharing, Reopener.NONE);
    }
}
