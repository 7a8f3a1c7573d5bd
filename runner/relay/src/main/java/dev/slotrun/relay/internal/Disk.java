package dev.slotrun.relay.internal;

import java.io.File;
import java.nio.file.Path;

/** How much room the disk under a folder has. */
public final class Disk {
    /** Below this, no run or node is started. What is left is for those that have begun. */
    private static final long LOW_BYTES = 16 << 20;

    private Disk() {}

    public static long totalBytes(Path path) {
        return existing(path).getTotalSpace();
    }

    public static boolean isFull(Path path) {
        return !hasRoom(path, 0);
    }

    public static boolean hasRoom(Path path, long bytes) {
        File file = existing(path);
        long free = file.getUsableSpace() - bytes;
        if (free >= LOW_BYTES) {
            return true;
        }
        long total = file.getTotalSpace();
        // Some file systems tell no size.
        return total == 0 || free >= total / 16;
    }

    /** Whether files of this size are enough to be what filled the disk. */
    public static boolean isLarge(Path path, long bytes) {
        return bytes >= Math.min(LOW_BYTES, totalBytes(path) / 16);
    }

    public static String full(Path path) {
        return "the disk that holds %s is full; free some space".formatted(path);
    }

    private static File existing(Path path) {
        File file = path.toFile();
        while (!file.exists() && file.getParentFile() != null) {
            file = file.getParentFile();
        }
        return file;
    }
}
