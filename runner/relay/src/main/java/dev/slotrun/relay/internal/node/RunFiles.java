package dev.slotrun.relay.internal.node;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.Json;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.Tab;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.Value;
import dev.slotrun.relay.spi.RunFolder;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** Writes, syncs, measures and removes a run's files, through no link. Nothing is synced unless its name says so. */
public record RunFiles(RunFolder run) {
    /** For the folder of one node. */
    public static final UntrustedTree.Limits LIMITS = UntrustedTree.Limits.of(200_000, Long.MAX_VALUE);

    private static final String GROUP_FILE = "group.json";
    private static final int PRIVATE_FOLDER = 0700;
    private static final int PRIVATE_FILE = 0600;

    public void create(Json input) throws IOException {
        try (Descriptor top = run.make()) {
            write(top, run.inputFile().getFileName().toString(), input);
        }
    }

    /** Makes the folder again, if a power cut has taken it or its input. */
    @TrustedPaths(LOOKS)
    public void restoreInput(Json input) throws IOException {
        if (!Files.isDirectory(run.execution(), NOFOLLOW_LINKS) || !holds(run.inputFile(), input)) {
            create(input);
        }
    }

    public void syncInput() throws IOException {
        sync(run.inputFile());
        syncParents();
    }

    /** The group of variables that a run of the command line was started with. It is synced. */
    public void saveGroup(String name) throws IOException {
        try (Descriptor top = Descriptor.openFolder(run.root())) {
            write(top, GROUP_FILE, Json.of(name));
        }
        sync(run.root().resolve(GROUP_FILE));
        syncParents();
    }

    public Optional<String> group() throws IOException {
        return readValue(run.root().resolve(GROUP_FILE), 1 << 20).map(name -> name.as(String.class));
    }

    /** Makes the folder of a log, and returns the log's path. */
    Path prepareLog(String nodeId, int attempt) throws IOException {
        try (Descriptor top = Descriptor.openFolder(run.root());
                Descriptor logs = top.makeFolder(run.logs().getFileName().toString(), PRIVATE_FOLDER)) {
            logs.makeFolder(nodeId, PRIVATE_FOLDER).close();
        }
        return run.logFile(nodeId, attempt);
    }

    public boolean hasOutput(String nodeId, Json expected) {
        return holds(run.resultFile(nodeId), expected);
    }

    /** A finished node's value, if that is all that it left and is no larger than {@code limit}. */
    public Optional<Json> soleOutput(String nodeId, int limit) throws IOException {
        try (Descriptor folder = Descriptor.openFolder(run.nodeFolder(nodeId))) {
            Optional<Value> value =
                    folder.names(2).equals(List.of(RunFolder.RESULT_FILE)) ? run.output(nodeId) : Optional.empty();
            return value.isPresent() && value.get().size() <= limit
                    ? Optional.of(value.get().load())
                    : Optional.empty();
        }
    }

    /** The last bytes of a log, or nothing if there is none. */
    public static String tail(Path file, int bytes) throws IOException {
        try (FileChannel log = Descriptor.read(file)) {
            log.position(Math.max(0, log.size() - bytes));
            return new String(Channels.newInputStream(log).readNBytes(bytes), UTF_8);
        } catch (NoSuchFileException absent) {
            return "";
        }
    }

    /** Throws {@link IllegalArgumentException} if the file is there, but is no regular file with one JSON value. */
    static Optional<Json> readValue(Path file, int limit) throws IOException {
        try (Descriptor opened = Descriptor.open(file)) {
            FileStatus status = opened.status();
            if (!status.isFile()) {
                throw new IllegalArgumentException("it is not a regular file");
            }
            if (status.size() > limit) {
                throw new IllegalArgumentException(
                        "it is %d bytes, over the limit of %d".formatted(status.size(), limit));
            }
            Tab.add(2 * status.size());
            return Optional.of(Json.parse(Descriptor.read(file, limit)));
        } catch (NoSuchFileException absent) {
            return Optional.empty();
        }
    }

    void save(String nodeId, Json value) throws IOException {
        try (Descriptor execution = Descriptor.openFolder(run.execution());
                Descriptor node = execution.makeFolder(nodeId, PRIVATE_FOLDER)) {
            write(node, ".result", value);
            node.rename(".result", node, RunFolder.RESULT_FILE);
        }
    }

    /** After this, a power cut loses none of the node's files. */
    public void syncNode(String nodeId, Reopener reopener) throws IOException {
        try (Descriptor folder = Descriptor.openFolder(run.nodeFolder(nodeId))) {
            new UntrustedTree(folder, LIMITS, reopener).walk(entry -> sync(entry.descriptor()));
            sync(folder);
        }
        syncParents();
    }

    /** What the run takes on disk; 0 if it is missing. Each node's folder has the limits to itself. */
    public long diskBytes(Reopener reopener) throws IOException {
        try (Descriptor top = Descriptor.openFolder(run.root())) {
            String nodes = run.execution().getFileName() + "/";
            long[] total = {top.status().allocated()};
            new UntrustedTree(top, LIMITS, reopener).walk(entry -> {
                boolean isNode = entry.status().isFolder() && entry.path().startsWith(nodes);
                total[0] += isNode
                        ? new UntrustedTree(entry.descriptor(), LIMITS, reopener).diskBytes()
                        : entry.status().allocated();
                return !isNode;
            });
            return total[0];
        } catch (NoSuchFileException absent) {
            return 0;
        }
    }

    /** What a file or a tree takes on disk; 0 if it is missing. */
    public static long diskBytes(Path path, Reopener reopener) throws IOException {
        try (Descriptor top = Descriptor.open(path)) {
            FileStatus status = top.status();
            return status.isFolder() ? new UntrustedTree(top, LIMITS, reopener).diskBytes() : status.allocated();
        } catch (NoSuchFileException absent) {
            return 0;
        }
    }

    /** Removes a file or a tree, if it is there. */
    public static void remove(Path path, Reopener reopener) throws IOException {
        try (Descriptor above = Descriptor.openFolder(Objects.requireNonNull(path.getParent()))) {
            UntrustedTree.remove(above, path.getFileName().toString(), reopener);
        } catch (NoSuchFileException absent) {
            // So is all below it.
        }
    }

    private static boolean holds(Path file, Json expected) {
        try {
            // A script's own file may be longer, by its whitespace.
            return readValue(file, 1 << 20).equals(Optional.of(expected));
        } catch (IOException | IllegalArgumentException damaged) {
            return false;
        }
    }

    private static void write(Descriptor folder, String name, Json value) throws IOException {
        try (OutputStream out = replace(folder, name)) {
            value.writeTo(out);
        }
    }

    static OutputStream replace(Descriptor folder, String name) throws IOException {
        try {
            return Channels.newOutputStream(folder.create(name, PRIVATE_FILE));
        } catch (FileAlreadyExistsException leftOver) {
            folder.remove(name);
            return Channels.newOutputStream(folder.create(name, PRIVATE_FILE));
        }
    }

    private void syncParents() throws IOException {
        Path runs = Objects.requireNonNull(run.root().getParent());
        for (Path folder : List.of(run.execution(), run.root(), runs, Objects.requireNonNull(runs.getParent()))) {
            sync(folder);
        }
    }

    private static void sync(Path path) throws IOException {
        try (Descriptor opened = Descriptor.open(path)) {
            sync(opened);
        }
    }

    /** False if it is closed to this process. */
    private static boolean sync(Descriptor opened) throws IOException {
        try {
            opened.sync();
            return true;
        } catch (AccessDeniedException privateToTheSlot) {
            // Never the result, which the runner has read. A script that hides a file syncs it itself.
            return false;
        }
    }
}
