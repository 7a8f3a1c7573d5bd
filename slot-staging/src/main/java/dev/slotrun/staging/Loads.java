package dev.slotrun.staging;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.Disk;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.Tab;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.staging.internal.loads.LoadParameters;
import dev.slotrun.staging.internal.loads.Shelf;
import dev.slotrun.staging.internal.loads.TreeCopy;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Gives commands file trees, each in a new {@code .agentenv-load-*} folder that goes with the command's scratch.
 * Thread-safe; a runner has one.
 *
 * <p>A copy outlives its load on a shelf, and the same user's next load of that tree renames it into place. No two
 * commands ever have one copy at the same time.
 */
@TrustedPaths(OWN)
public final class Loads {
    private static final long MAX_SMALL_TREE = 32L << 20;
    /** A file's part of the parameters, while they are built. The caller writes them out at once. */
    private static final int HEAP_A_PARAMETER = 768;

    private final @Nullable DiskArea disk;
    private final Shelf runAreaShelf = new Shelf(128L << 20);
    private final Shelf diskShelf = new Shelf(8L << 30);

    /**
     * Who gets a load.
     *
     * @param powerless whether it cannot even change a mode there, because it has another uid or a read-only mount
     */
    public record Borrower(String user, boolean powerless) {}

    /**
     * What a command is told.
     *
     * @param parameters the content of {@code STEP_ARTIFACTS_FILE}
     */
    @SuppressWarnings("ArrayRecordComponent")
    public record Staged(Map<String, Path> folders, byte[] parameters) {}

    private record Key(Borrower borrower, String fingerprint) {}

    /** Without a disk area, everything goes to the run area. */
    public Loads(@Nullable DiskArea disk) {
        this.disk = disk;
    }

    /** Loads each tree under its name. Whatever comes of it, closing the scratch leaves no load folder. */
    public Staged stage(Map<String, FileTree> trees, Borrower borrower, Scratch scratch, BooleanSupplier cancelled)
            throws IOException {
        Map<String, Path> folders = new LinkedHashMap<>();
        long entries = 0;
        for (var tree : trees.entrySet()) {
            folders.put(
                    tree.getKey(),
                    lend(tree.getValue(), borrower, scratch, cancelled).place());
            entries += tree.getValue().files.size();
        }
        long heap = entries * HEAP_A_PARAMETER;
        return Tab.briefly(() -> {
            Tab.addToFinish(heap);
            return new Staged(folders, parameters(trees, folders));
        });
    }

    private static byte[] parameters(Map<String, FileTree> trees, Map<String, Path> folders) {
        ByteArrayOutputStream json = new ByteArrayOutputStream();
        json.write('{');
        folders.forEach((name, folder) -> {
            StringBuilder key = new StringBuilder(json.size() == 1 ? "" : ",");
            json.writeBytes(
                    LoadParameters.quote(name, key).append(':').toString().getBytes(UTF_8));
            Objects.requireNonNull(trees.get(name)).parameters().writeTo(json, folder);
        });
        json.write('}');
        return json.toByteArray();
    }

    private TreeCopy lend(FileTree tree, Borrower borrower, Scratch scratch, BooleanSupplier cancelled)
            throws IOException {
        DiskArea onDisk = disk == null || suitsRunArea(tree, scratch.slotArea()) ? null : disk;
        Shelf shelf = onDisk == null ? runAreaShelf : diskShelf;
        Path parent = onDisk == null ? scratch.slotArea() : onDisk.folder(scratch.sharing());
        Key key = new Key(borrower, tree.fingerprint);
        Path folder = newLoadFolder(parent);
        try {
            TreeCopy kept = takeBack(shelf, key, folder);
            if (kept == null && tree.footprint > Disk.under(parent).free() / 2) {
                shelf.clear();
            }
            TreeCopy copy = kept != null ? kept : write(tree, folder, borrower, scratch.sharing(), cancelled);
            scratch.onClose(() -> shelf.put(key, copy));
            return copy;
        } catch (IOException | RuntimeException failure) {
            UntrustedTree.remove(folder, Reopener.NONE);
            throw failure;
        }
    }

    private static boolean suitsRunArea(FileTree tree, Path area) throws IOException {
        return !tree.hasExecutable
                && tree.footprint <= Math.min(MAX_SMALL_TREE, Disk.under(area).free() / 8);
    }

    /** The rename replaces the empty folder, which only held the name. */
    private static @Nullable TreeCopy takeBack(Shelf shelf, Key key, Path folder) throws IOException {
        for (TreeCopy copy; (copy = shelf.take(key)) != null; ) {
            try {
                if (key.borrower().powerless() || copy.isAsSealed()) {
                    copy.moveTo(folder);
                    return copy;
                }
            } catch (IOException lost) {
                // A new copy serves as well.
            }
            UntrustedTree.remove(copy.place(), Reopener.NONE);
        }
        return null;
    }

    private static TreeCopy write(
            FileTree tree, Path folder, Borrower borrower, Sharing sharing, BooleanSupplier cancelled)
            throws IOException {
        sharing.allow(folder, Sharing.Use.READ_FOLDER);
        TreeWriter.write(tree, folder, cancelled);
        TreeCopy copy = new TreeCopy(tree, folder);
        if (!borrower.powerless()) {
            copy.seal();
        }
        return copy;
    }

    private static Path newLoadFolder(Path parent) throws IOException {
        while (true) {
            String digits =
                    HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextInt());
            try {
                return Files.createDirectory(parent.resolve(".agentenv-load-" + digits));
            } catch (FileAlreadyExistsException taken) {
                // Another load has this name.
            }
        }
    }
}
