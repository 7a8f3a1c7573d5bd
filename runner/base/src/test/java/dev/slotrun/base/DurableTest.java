package dev.slotrun.base;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DurableTest {
    @TempDir
    Path folder;

    @Test
    void theContentIsSyncedAndThenTheFolder(@TempDir Path elsewhere) throws IOException {
        Path events = elsewhere.resolve("events.jfr");
        try (Recording recording = new Recording()) {
            recording.enable("jdk.FileForce").withoutThreshold();
            recording.start();
            Durable.replace(folder.resolve("f"), new byte[] {1});
            recording.dump(events);
        }

        assertThat(RecordingFile.readAllEvents(events).stream()
                        .sorted(Comparator.comparing(RecordedEvent::getStartTime))
                        .map(event -> event.getString("path")))
                .satisfiesExactly(
                        draft -> assertThat(draft).startsWith(folder + "/" + Durable.DRAFT),
                        above -> assertThat(above).isEqualTo(folder.toString()));
    }

    @Test
    void aLinkIsReplacedByAPrivateFileAndNotFollowed() throws IOException {
        Path target = Files.writeString(folder.resolve("target"), "kept");
        Path file = Files.createSymbolicLink(folder.resolve("f"), target);

        Durable.replace(file, out -> {
            try (out) {
                out.write('x');
            }
        });

        assertThat(target).hasContent("kept");
        assertThat(file).hasContent("x");
        assertThat(FileStatus.of(file).permissions()).isEqualTo(0600);
    }

    @Test
    void aFailedWriteLeavesTheOldFileAndNothingElse() throws IOException {
        Path file = Files.writeString(folder.resolve("f"), "old");

        assertThatThrownBy(() -> Durable.replace(file, out -> {
                    out.write(new byte[100_000]);
                    throw new IOException("no space");
                }))
                .hasMessage("no space");

        assertThat(file).hasContent("old");
        assertThat(folder.toFile().list()).containsExactly("f");
    }
}
