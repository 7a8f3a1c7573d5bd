package dev.slotrun.artifacts.internal.store;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.artifacts.Artifacts.Reclaimed;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Lease;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.staging.PlainPaths;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HexFormat;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.commons.io.function.IOConsumer;

/** The temporary files of one operation. A lock beside the folder tells it from one that a killed process left. */
@TrustedPaths(OWN)
public final class WorkFolder implements Closeable {
    /** For what the store wrote itself. An export lies two folders down. */
    private static final UntrustedTree.Limits ANY_TREE =
            new UntrustedTree.Limits(PlainPaths.MAX_DEPTH + 2, Long.MAX_VALUE, Long.MAX_VALUE);

    private static final String LOCK = ".lock";

    private final Path folder;
    private final Lease lock;
    private int paths;

    private WorkFolder(Path folder, Lease lock) {
        this.folder = folder;
        this.lock = lock;
    }

    public static WorkFolder create(Path parent) throws IOException {
        createPrivate(parent);
        sweep(parent);
        while (true) {
            Path folder = parent.resolve(
                    HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong()));
            Optional<Lease> lock = Lease.tryTake(folder.resolveSibling(folder.getFileName() + LOCK));
            if (lock.isPresent()) { // else a sweep took it before it was locked
                try {
                    return new WorkFolder(Files.createDirectory(folder), lock.get());
                } catch (IOException failure) {
                    lock.get().delete();
                    throw failure;
                }
            }
        }
    }

    /** Removes the folders of processes that are dead. */
    public static Reclaimed sweep(Path parent) throws IOException {
        long[] filesAndBytes = new long[2];
        if (!Files.isDirectory(parent)) {
            return new Reclaimed(0, 0);
        }
        try (DirectoryStream<Path> locks = Files.newDirectoryStream(parent, "*" + LOCK)) {
            for (Path lockFile : locks) {
                String name = lockFile.getFileName().toString();
                Path folder = parent.resolve(name.substring(0, name.length() - LOCK.length()));
                try (Lease lock = Lease.tryTake(lockFile).orElse(null)) {
                    if (lock != null) {
                        forEachFile(folder, file -> {
                            filesAndBytes[0]++;
                            filesAndBytes[1] += file.status().size();
                        });
                        UntrustedTree.remove(folder, Reopener.NONE);
                        lock.delete();
                    }
                }
            }
        }
        return new Reclaimed(filesAndBytes[0], filesAndBytes[1]);
    }

    /** A folder may be missing: its owner has just finished, or died before it made it. */
    public static void forEachFile(Path folder, IOConsumer<UntrustedTree.Entry> action) throws IOException {
        try (Descriptor top = Descriptor.open(folder.toRealPath())) {
            new UntrustedTree(top, ANY_TREE, Reopener.NONE).walk(entry -> {
                if (entry.status().isFile()) {
                    action.accept(entry);
                }
                return true;
            });
        } catch (NoSuchFileException _) {
            // It has no files.
        }
    }

    /** Makes a folder and its missing parents, for the owner alone. */
    static void createPrivate(Path folder) throws IOException {
        if (!Files.isDirectory(folder)) {
            Files.createDirectories(
                    folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        }
    }

    /** A path in the folder that is not in use. */
    public Path newPath() {
        return folder.resolve(Integer.toString(paths++));
    }

    @Override
    public void close() throws IOException {
        try (lock) {
            UntrustedTree.remove(folder, Reopener.NONE);
            lock.delete();
        }
    }
}
