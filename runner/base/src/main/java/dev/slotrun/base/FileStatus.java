package dev.slotrun.base;

import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;

/**
 * One {@code stat}.
 *
 * @param identity equal for two paths to one file
 * @param allocated what its blocks take, if it was read through a {@link Descriptor}; else its size
 */
public record FileStatus(Object identity, int mode, int uid, int gid, long size, long modifiedNanos, long allocated) {
    public static final int READ = 4;
    public static final int ENTER = 1;
    private static final int TYPE = 0170000;

    record Inode(long device, long number) {}

    public static FileStatus of(Path path, LinkOption... options) throws IOException {
        if (!isOnUnixDisk(path)) {
            return withoutOwner(path, options);
        }
        Map<String, Object> found =
                Files.readAttributes(path, "unix:dev,ino,mode,uid,gid,size,lastModifiedTime", options);
        return new FileStatus(
                new Inode((long) value(found, "dev"), (long) value(found, "ino")),
                (int) value(found, "mode"),
                (int) value(found, "uid"),
                (int) value(found, "gid"),
                (long) value(found, "size"),
                ((FileTime) value(found, "lastModifiedTime")).to(TimeUnit.NANOSECONDS),
                (long) value(found, "size"));
    }

    /** Of a link itself. Nothing if the path is missing, or closed to this process. */
    public static Optional<FileStatus> find(Path absolute) {
        if (Statx.isReady() && isOnUnixDisk(absolute)) {
            return Optional.ofNullable(Statx.of(Descriptor.AT_FDCWD, absolute.toString()));
        }
        try {
            return Optional.of(of(absolute, LinkOption.NOFOLLOW_LINKS));
        } catch (IOException missingOrClosed) {
            return Optional.empty();
        }
    }

    /** Whether the path's file system has real owners and modes. */
    public static boolean isOnUnixDisk(Path path) {
        return path.getFileSystem().equals(FileSystems.getDefault())
                && path.getFileSystem().supportedFileAttributeViews().contains("unix");
    }

    /** Whether the mode gives these rights to someone of that one group. */
    public boolean allows(int rights, boolean asOwner, int group) {
        return ((mode >> (asOwner ? 6 : gid == group ? 3 : 0)) & rights) == rights;
    }

    public boolean isFile() {
        return (mode & TYPE) == 0100000;
    }

    public boolean isFolder() {
        return (mode & TYPE) == 0040000;
    }

    public boolean isLink() {
        return (mode & TYPE) == 0120000;
    }

    public int permissions() {
        return mode & ~TYPE;
    }

    /** Such as "a FIFO", for messages. */
    public String kind() {
        return switch (mode & TYPE) {
            case 0100000 -> "a file";
            case 0040000 -> "a folder";
            case 0120000 -> "a symbolic link";
            case 0010000 -> "a FIFO";
            case 0140000 -> "a socket";
            default -> "a device";
        };
    }

    /** Such a file is open to everyone, and belongs to no uid. */
    private static FileStatus withoutOwner(Path path, LinkOption... options) throws IOException {
        BasicFileAttributes found = Files.readAttributes(path, BasicFileAttributes.class, options);
        int type = found.isSymbolicLink() ? 0120000 : found.isDirectory() ? 0040000 : found.isOther() ? 0 : 0100000;
        return new FileStatus(
                Objects.requireNonNullElse(found.fileKey(), List.of(path, found.creationTime())),
                type | 0777,
                -1,
                -1,
                found.size(),
                found.lastModifiedTime().to(TimeUnit.NANOSECONDS),
                found.size());
    }

    private static Object value(Map<String, Object> found, String name) {
        return Objects.requireNonNull(found.get(name), name);
    }
}
