package dev.slotrun.graalpy.internal.files;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.FileStatus;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** Answers {@code stat} in one form for the disk, for memory and for what is made up. */
@TrustedPaths(LOOKS)
final class Attributes {
    static final int FOLDER = 0040000;
    static final int DEVICE = 0020000;
    static final int LINK = 0120000;

    private static final int FILE = 0100000;

    private Attributes() {}

    static Map<String, Object> of(Path real) throws IOException {
        if (FileStatus.isOnUnixDisk(real)) {
            return Files.readAttributes(
                    real,
                    "unix:fileKey,mode,ino,dev,nlink,uid,gid,ctime,size,lastModifiedTime,"
                            + "lastAccessTime,creationTime,isDirectory,isRegularFile,isSymbolicLink,isOther",
                    NOFOLLOW_LINKS);
        }
        Map<String, Object> found =
                Files.readAttributes(real, Memory.holds(real) ? "unix:*" : "basic:*", NOFOLLOW_LINKS);
        int type = Objects.equals(found.get("isDirectory"), true)
                ? FOLDER
                : Objects.equals(found.get("isSymbolicLink"), true) ? LINK : FILE;
        Map<String, Object> all = madeUp(real, type | 0755);
        all.putAll(found);
        // Jimfs leaves the type out of the mode, and has an Integer where a Long is expected.
        all.computeIfPresent("mode", (_, mode) -> type | (int) mode);
        all.computeIfPresent("ino", (_, number) -> ((Number) number).longValue());
        all.put("dev", (long) real.getFileSystem().hashCode());
        return all;
    }

    static Map<String, Object> madeUp(Path name, int mode) {
        Map<String, Object> all = new HashMap<>(
                Map.of("mode", mode, "ino", (long) name.hashCode(), "dev", 0L, "nlink", 1, "uid", 0, "gid", 0));
        all.put("size", 0L);
        for (String time : new String[] {"ctime", "lastModifiedTime", "lastAccessTime", "creationTime"}) {
            all.put(time, FileTime.fromMillis(0));
        }
        int type = mode & 0170000;
        all.put("isDirectory", type == FOLDER);
        all.put("isRegularFile", type == FILE);
        all.put("isSymbolicLink", type == LINK);
        all.put("isOther", type == DEVICE);
        return all;
    }
}
