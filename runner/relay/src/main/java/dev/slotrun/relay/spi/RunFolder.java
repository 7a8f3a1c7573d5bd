package dev.slotrun.relay.spi;

import dev.slotrun.base.Descriptor;
import dev.slotrun.relay.Value;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;

/**
 * The files of one run, closed to other accounts. Scripts write only below {@code execution/<their id>}, and are dead
 * when those files are read here. No link is followed, in the run or on the way to it.
 */
public record RunFolder(Path root) {

    /** The file in a node's folder that holds its value. */
    public static final String RESULT_FILE = "result.json";

    private static final int PRIVATE_FOLDER = 0700;

    private static final String EXECUTION = "execution";

    /** Makes the run's folders if they are missing, and opens the top one.  */
    public Descriptor make() throws IOException {
        String name = root.getFileName().toString();
        try (Descriptor runs = Descriptor.makeFolders(Objects.requireNonNull(root.getParent()), _ -> {});
                Descriptor run = runs.makeFolder(name, PRIVATE_FOLDER)) {
            run.makeFolder(EXECUTION, PRIVATE_FOLDER).close();
            return runs.folder(name);
        }
    }

    public Path inputFile() {
        return root.resolve("input.json");
    }

    public Value input() throws IOException {
        return value(inputFile())
                .orElseThrow(() -> new NoSuchFileException(inputFile().toString()));
    }

    /** The versions that the run has pinned and collected. Absent until it has any. */
    public Path artifactsFile() {
        return root.resolve("artifacts.json");
    }

    public Path execution() {
        return root.resolve(EXECUTION);
    }

    public Path nodeFolder(String nodeId) {
        return execution().resolve(nodeId);
    }

    public Path resultFile(String nodeId) {
        return nodeFolder(nodeId).resolve(RESULT_FILE);
    }

    public Path logs() {
        return root.resolve("logs");
    }

    public Path logFile(String nodeId, int attempt) {
        return logs().resolve(nodeId).resolve(attempt + ".log");
    }

    /** The value of a node that has finished. The folder of any other may hold what a failed attempt left. */
    public Optional<Value> output(String nodeId) throws IOException {
        return value(resultFile(nodeId));
    }

    /** A part of a log; empty past its end, or if there is none. */
    public byte[] log(String nodeId, int attempt, long offset, int limit) throws IOException {
        try (FileChannel log = Descriptor.read(logFile(nodeId, attempt))) {
            return offset >= log.size()
                    ? new byte[0]
                    : Channels.newInputStream(log.position(offset)).readNBytes(limit);
        } catch (NoSuchFileException absent) {
            return new byte[0];
        }
    }

    private static Optional<Value> value(Path file) throws IOException {
        try (FileChannel content = Descriptor.read(file)) {
            return Optional.of(new Value(content.size(), () -> Channels.newInputStream(Descriptor.read(file))));
        } catch (NoSuchFileException absent) {
            return Optional.empty();
        }
    }
}
