package dev.slotrun.artifacts;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.base.Sha256;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.assertj.core.api.AbstractStringAssert;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;

/** Makes folders from text, and reads folders and artifacts back as text. */
final class Trees {
    private Trees() {}

    /** A new folder below the parent, from pairs of path and content. */
    static Path folder(Path parent, String... pathsAndContents) throws IOException {
        Path folder = Files.createTempDirectory(parent, "tree");
        for (int at = 0; at < pathsAndContents.length; at += 2) {
            Path file = folder.resolve(pathsAndContents[at]);
            Files.createDirectories(file.getParent());
            Files.writeString(file, pathsAndContents[at + 1]);
        }
        return folder;
    }

    static Map<String, String> read(Path folder) throws IOException {
        Map<String, String> files = new TreeMap<>();
        if (Files.exists(folder)) {
            try (Stream<Path> paths = Files.walk(folder)) {
                for (Path file : paths.filter(Files::isRegularFile).toList()) {
                    files.put(folder.relativize(file).toString(), new String(Files.readAllBytes(file), UTF_8));
                }
            }
        }
        return files;
    }

    static Map<String, String> read(Artifact artifact) throws IOException {
        Map<String, String> files = new TreeMap<>();
        for (ArtifactFile file : artifact.files().values()) {
            try (InputStream in = file.open()) {
                files.put(file.path(), new String(in.readAllBytes(), UTF_8));
            }
        }
        return files;
    }

    static String sha256(String content) {
        return Sha256.hex(content);
    }

    /** Where a local store keeps the user's content. */
    static Path blob(Path state, String user, String content) {
        String digest = sha256(content);
        return state.resolve("artifacts/parts/%s/blobs/%s/%s".formatted(user, digest.substring(0, 2), digest));
    }

    static AbstractStringAssert<?> refusal(Reason reason, ThrowingCallable call) {
        ArtifactException refusal = catchThrowableOfType(ArtifactException.class, call);
        assertThat(refusal).as("a refusal").isNotNull();
        assertThat(refusal.reason()).as(refusal.getMessage()).isEqualTo(reason);
        return assertThat(refusal.getMessage());
    }
}
