package dev.slotrun.staging;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardOpenOption.CREATE_NEW;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.staging.Sharing.Use;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Everything that is staged for one command. Closing it removes all of that, however far staging got. */
@TrustedPaths(OWN)
public final class Scratch implements AutoCloseable {
    /** Where the helper's one source file lies, in the jar and in a staged folder. */
    public static final String HELPER_FILE = "agentworks_output/__init__.py";

    private final Path slotArea;
    private final String id;
    private final Sharing sharing;
    private final Reopener reopener;
    private final HelperFile helper;
    private final List<Closeable> removals = new ArrayList<>();
    private final List<Path> staged = new ArrayList<>();
    private final Remains remains = new Remains();

    Scratch(Path slotArea, String id, Sharing sharing, Reopener reopener, HelperFile helper) {
        this.slotArea = slotArea;
        this.id = id;
        this.sharing = sharing;
        this.reopener = reopener;
        this.helper = helper;
    }

    public static byte[] helperSource() {
        return HelperFile.SOURCE.clone();
    }

    /** Names this command. The helper reads it from its folder's name, and signs its result with it. */
    public String id() {
        return id;
    }

    /** Stages the helper, with the files that it reads beside it, and returns the folder to import it from. */
    public Path stageHelper(Map<String, byte[]> filesBeside) throws IOException {
        Path folder = stageFiles("output-helper", filesBeside);
        Path helperPackage = folder.resolve("agentworks_output");
        makeFolder(helperPackage);
        staged.add(folder.resolve(HELPER_FILE));
        helper.stageAt(staged.getLast(), sharing);
        if (Descriptor.serves(helperPackage)) {
            // An open folder keeps the one above it too.
            remains.hold(Descriptor.open(helperPackage));
        }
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

    /** What the disk has yet to free after the command. Closing this scratch does not close it. */
    public Remains remains() {
        return remains;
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

    /** Adds something else that is to go with the command. */
    public void onClose(Closeable removal) {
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
        onClose(use == Use.READ_FOLDER ? () -> removeStaged(folder) : () -> UntrustedTree.remove(folder, reopener));
        sharing.allow(folder, use);
        return folder;
    }

    /** The command could not write there, so what was staged is nearly always all there is, and no walk is needed. */
    private void removeStaged(Path folder) throws IOException {
        try {
            for (Path entry : staged.reversed()) {
                if (entry.startsWith(folder)) {
                    Files.delete(entry);
                }
            }
            Files.delete(folder);
        } catch (IOException differs) {
            UntrustedTree.remove(folder, reopener);
        }
    }

    private void makeFolder(Path folder) throws IOException {
        staged.add(Files.createDirectory(folder));
        sharing.allow(folder, Use.READ_FOLDER);
    }

    private void makeParents(Path path, Path top) throws IOException {
        Path parent = Objects.requireNonNull(path.getParent());
        if (!parent.equals(top) && !Files.isDirectory(parent)) {
            makeParents(parent, top);
            makeFolder(parent);
        }
    }

    private void write(Path file, byte[] content) throws IOException {
        staged.add(Files.write(file, content, CREATE_NEW));
        sharing.allow(file, Use.READ_FILE);
    }
}
