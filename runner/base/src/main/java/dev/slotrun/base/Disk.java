package dev.slotrun.base;

import java.io.File;
import java.io.IOException;
import java.nio.file.FileStore;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.LongSupplier;

/**
 * A disk's room at one moment, and who may take it. Its last stretch is a reserve for running steps and recording runs.
 * As the disk fills, stores stop at the reserve, small holders' stores a quarter into it, large holders' runs halfway,
 * and everyone's runs once it is full.
 *
 * @param total 0 if the file system tells no size, and then nothing is refused
 */
public record Disk(long free, long total) {
    /** Below this, no run or node is started. What is left is for those that have begun. */
    private static final long LOW_BYTES = 16 << 20;

    /** More would refuse work on the many large disks that live with a few GiB free. */
    private static final long LARGEST_RESERVE = 1L << 30;

    /** The disk that holds a path, or would once it is made. */
    public static Disk under(Path path) {
        if (!path.getFileSystem().equals(FileSystems.getDefault())) {
            return ofFileStore(path);
        }
        // Finding a real disk's file store would read the whole mount table.
        File file = path.toAbsolutePath().toFile();
        while (!file.exists() && file.getParentFile() != null) {
            file = file.getParentFile();
        }
        return new Disk(file.getUsableSpace(), file.getTotalSpace());
    }

    public static long totalBytes(Path path) {
        return under(path).total;
    }

    public static boolean isFull(Path path) {
        return !hasRoom(path, 0);
    }

    public static boolean hasRoom(Path path, long bytes) {
        Disk disk = under(path);
        return disk.leaves(Math.min(LOW_BYTES, disk.total / 16), bytes);
    }

    /** Whether files of this size are enough to be what filled the disk. */
    public static boolean isLarge(Path path, long bytes) {
        return bytes >= Math.min(LOW_BYTES, totalBytes(path) / 16);
    }

    public static String full(Path path) {
        return "the disk that holds %s is full; free some space".formatted(path);
    }

    public long reserve() {
        return Math.min(LARGEST_RESERVE, total / 10);
    }

    /** The most that a small holder has. */
    public long little() {
        return reserve() / 32;
    }

    /** What a store must leave free, for an owner who will then hold this much. */
    public long keptFromStore(long held) {
        return held <= little() ? reserve() - reserve() / 4 : reserve();
    }

    /** {@code held} is what the owner has without these bytes. It is asked only if it decides. */
    public boolean mayStore(long bytes, LongSupplier held) {
        return leaves(reserve(), bytes)
                || (leaves(keptFromStore(bytes), bytes) && leaves(keptFromStore(held.getAsLong() + bytes), bytes));
    }

    /** Whether a user whose runs hold this much may go on, while the disk is not {@linkplain #isFull full}. */
    public boolean mayRun(LongSupplier held) {
        return leaves(reserve() / 2, 0) || held.getAsLong() <= little();
    }

    /** Why {@link #mayStore} said no. */
    public String nearlyFull(Object place) {
        return "the disk that holds %s is nearly full, and its last %d MiB are kept for running steps; free some space, or store less"
                .formatted(place, Math.ceilDiv(reserve(), 1 << 20));
    }

    private boolean leaves(long kept, long bytes) {
        return total == 0 || bytes <= free - kept;
    }

    private static Disk ofFileStore(Path path) {
        try {
            FileStore store = Files.getFileStore(path);
            return new Disk(store.getUsableSpace(), store.getTotalSpace());
        } catch (IOException unknown) {
            return new Disk(0, 0);
        }
    }
}
