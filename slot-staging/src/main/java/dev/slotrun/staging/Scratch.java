package dev.slotrun.staging;

import static java.nio.file.StandardOpenOption.CREATE_NEW;

import dev.slotrun.staging.Sharing.Use;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Everything that is staged for one command. Closing it removes all of that, however far staging got. */
public final class Scratch implements AutoCloseable {
    /** Where the helper's one source file lies, in the jar and in a staged folder. */
    public static final String HELPER_FILE = "agentworks_output/__init__.py";

    private static final byte[] HELPER = readHelper();

    private final Path slotArea;
    private final String id;
    private final Sharing sharing;
    private final Reopener reopener;
    private final List<Closeable> removals = new ArrayList<>();

    Scratch(Path slotArea, String id, Sharing sharing, Reopener reopener) {
        this.slotArea = slotArea;
        this.id = id;
        this.sharing = sharing;
        this.reopener = reopener;
    }

    public static byte[] helperSource() {
        return HELPER.clone();
    }

    /** Names this command. The helper reads it from its folder's name, and signs its result with it. */
    public String id() {
        return id;
    }

    /** Stages the helper, with the files that it reads beside it, and returns the folder to import it from. */
    public Path stageHelper(Map<String, byte[]> filesBeside) throws IOException {
        Path folder = stageFiles("output-helper", filesBeside);
        sharing.allow(Files.createDirectory(folder.resolve("agentworks_output")), Use.READ_FOLDER);
        write(folder.resolve(HELPER_FILE), HELPER);
        return folder;
    }

    /** Makes a folder of these files that the command can read and not write. */
    public Path stageFiles(String purpose, Map<String, byte[]> files) throws IOException {
        Path folder = newFolder(purpose, Use.READ_FOLDER);
        for (Map.Entry<String, byte[]> file : files.entrySet()) {
            Path path = folder.resolve(file.getKey());
            makeParents(path, folder);
            write(path, file.getValue());
        }
        return folder;
    }

    /** Makes an empty folder that the command can write. */
    public Path writableFolder(String purpose) throws IOException {
        return newFolder(purpose, Use.WRITE_FOLDER);
    }

    @Override
    public void close() throws IOException {
        IOException failure = null;
        for (Closeable removal : removals) {
            try {
                removal.close();
            } catch (IOException error) {
                if (failure != null) {
                    error.addSuppressed(failure);
                }
                failure = error;
            }
        }
        removals.clear();
        if (failure != null) {
            throw failure;
        }
    }

    void onClose(Closeable removal) {
        removals.add(removal);
    }

    Path slotArea() {
        return slotArea;
    }

    Sharing sharing() {
        return sharing;
    }

    private Path newFolder(String purpose, Use use) throws IOException {
        Path folder = Files.createDirectory(slotArea.resolve(purpose + "-" + id));
        onClose(() -> Trees.remove(folder, reopener));
        sharing.allow(folder, use);
        return folder;
    }

    private void makeParents(Path path, Path top) throws IOException {
        Path parent = Objects.requireNonNull(path.getParent());
        if (!parent.equals(top) && !Files.isDirectory(parent)) {
            makeParents(parent, top);
            sharing.allow(Files.createDirectory(parent), Use.READ_FOLDER);
        }
    }

    private void write(Path file, byte[] content) throws IOException {
        sharing.allow(Files.write(file, content, CREATE_NEW), Use.READ_FILE);
    }

    private static byte[] readHelper() {
        try (InputStream in = Objects.requireNonNull(Scratch.class.getResourceAsStream(HELPER_FILE), HELPER_FILE)) {
            return in.readAllBytes();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
