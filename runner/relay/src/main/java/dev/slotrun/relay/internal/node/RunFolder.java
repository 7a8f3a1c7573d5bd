package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.Json;
import dev.slotrun.relay.internal.plan.Node;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.SeekableByteChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The files of one run. Scripts write only below {@code execution/<their id>}, and are dead when those files are read
 * or synced here; no link of theirs is followed.
 */
public record RunFolder(Path root) {

    /** Makes the folder of a new run. Nothing here is synced unless its name says so. */
    public void create(Json input) throws IOException {
        Files.createDirectories(execution());
        Files.write(inputFile(), input.toBytes());
    }

    /** Makes the folder again, if a power cut has taken it or its input. */
    public void restoreInput(Json input) throws IOException {
        if (!Files.isDirectory(execution()) || !Files.exists(inputFile()) || Files.size(inputFile()) != input.size()) {
            create(input);
        }
    }

    public void syncInput() throws IOException {
        sync(inputFile());
        syncParents();
    }

    public Path inputFile() {
        return root.resolve("input.json");
    }

    public Json input() throws IOException {
        return Json.parse(Files.readAllBytes(inputFile()));
    }

    /** The versions that the run has pinned and collected. Absent until it has any. */
    public Path artifactsFile() {
        return root.resolve("artifacts.json");
    }

    public Path execution() {
        return root.resolve("execution");
    }

    public Path nodeFolder(String nodeId) {
        return execution().resolve(nodeId);
    }

    public Path resultFile(String nodeId) {
        return nodeFolder(nodeId).resolve(Node.RESULT_FILE);
    }

    public Path logFile(String nodeId, int attempt) {
        return root.resolve("logs").resolve(nodeId).resolve(attempt + ".log");
    }

    /**
     * The value of a node that has finished. The folder of any other may hold what a failed attempt left.
     *
     * @throws IOException also if the file has been damaged since
     */
    public Optional<Json> output(String nodeId) throws IOException {
        try {
            return readValue(resultFile(nodeId), Integer.MAX_VALUE - 16);
        } catch (IllegalArgumentException error) {
            throw new IOException("%s was damaged: %s".formatted(resultFile(nodeId), error.getMessage()), error);
        }
    }

    public boolean hasOutput(String nodeId) {
        try {
            return output(nodeId).isPresent();
        } catch (IOException damaged) {
            return false;
        }
    }

    /** A finished node's value, if that is all that it left and is no larger than {@code limit}. */
    public Optional<Json> soleOutput(String nodeId, int limit) throws IOException {
        Path result = resultFile(nodeId);
        try (Stream<Path> entries = Files.list(nodeFolder(nodeId))) {
            boolean alone = entries.limit(2).toList().equals(List.of(result));
            return alone && Files.size(result) <= limit ? output(nodeId) : Optional.empty();
        }
    }

    /** A part of a log; empty past its end, or if there is none. */
    public byte[] log(String nodeId, int attempt, long offset, int limit) throws IOException {
        try (SeekableByteChannel log = Files.newByteChannel(logFile(nodeId, attempt))) {
            return offset >= log.size()
                    ? new byte[0]
                    : Channels.newInputStream(log.position(offset)).readNBytes(limit);
        } catch (NoSuchFileException absent) {
            return new byte[0];
        }
    }

    /** The last bytes of a log, or nothing if there is none. */
    public String logTail(String nodeId, int attempt, int bytes) throws IOException {
        Path log = logFile(nodeId, attempt);
        try (InputStream in = Files.newInputStream(log)) {
            in.skipNBytes(Math.max(0, Files.size(log) - bytes));
            return new String(in.readNBytes(bytes), UTF_8);
        } catch (NoSuchFileException absent) {
            return "";
        }
    }

    /** Throws {@link IllegalArgumentException} if the file is there, but is no regular file with one JSON value. */
    static Optional<Json> readValue(Path file, int limit) throws IOException {
        if (!Files.exists(file, NOFOLLOW_LINKS)) {
            return Optional.empty();
        }
        var attributes = Files.readAttributes(file, BasicFileAttributes.class, NOFOLLOW_LINKS);
        if (!attributes.isRegularFile()) {
            throw new IllegalArgumentException("it is not a regular file");
        }
        if (attributes.size() > limit) {
            throw new IllegalArgumentException(
                    "it is %d bytes, over the limit of %d".formatted(attributes.size(), limit));
        }
        try (InputStream in = Files.newInputStream(file, NOFOLLOW_LINKS)) {
            return Optional.of(Json.parse(in.readNBytes(limit)));
        }
    }

    void save(String nodeId, Json value) throws IOException {
        Path temporary = Files.createDirectories(nodeFolder(nodeId)).resolve(".result");
        Files.write(temporary, value.toBytes());
        Files.move(temporary, resultFile(nodeId), StandardCopyOption.ATOMIC_MOVE);
    }

    /** After this, a power cut loses none of the node's files. */
    public void syncNode(String nodeId) throws IOException {
        syncTree(nodeFolder(nodeId));
        syncParents();
    }

    private void syncParents() throws IOException {
        for (String folder : List.of("execution", ".", "..", "../..")) {
            sync(root.resolve(folder));
        }
    }

    private static void syncTree(Path top) throws IOException {
        Files.walkFileTree(top, new SimpleFileVisitor<>() {
            @Override
            public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) throws IOException {
                return attributes.isRegularFile() ? sync(file) : FileVisitResult.CONTINUE;
            }

            @Override
            public FileVisitResult visitFileFailed(Path file, IOException error) throws IOException {
                return error instanceof AccessDeniedException
                        ? FileVisitResult.CONTINUE
                        : super.visitFileFailed(file, error);
            }

            @Override
            public FileVisitResult postVisitDirectory(Path folder, IOException error) throws IOException {
                return sync(folder);
            }
        });
    }

    private static FileVisitResult sync(Path path) throws IOException {
        try (FileChannel channel = FileChannel.open(path)) {
            channel.force(true);
        } catch (AccessDeniedException privateToTheSlot) {
            // Never the result, which the runner has read. A script that hides a file syncs it itself.
        }
        return FileVisitResult.CONTINUE;
    }
}
