package dev.slotrun.base;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Objects;

/** Makes folders where only this process's user can write, so by path. */
public final class OwnFolders {
    private OwnFolders() {}

    /** Makes a folder that only this user can enter, unless it exists. */
    public static Path makePrivate(Path folder) throws IOException {
        if (!Files.isDirectory(folder)) {
            Files.createDirectories(folder);
            if (folder.getFileSystem().supportedFileAttributeViews().contains("posix")) {
                Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwx------"));
            }
        }
        return folder;
    }

    /** Makes a folder and its missing parents, each with mode 0755 whatever the umask. */
    public static Path makeReadable(Path folder) throws IOException {
        if (!Files.isDirectory(folder)) {
            makeReadable(Objects.requireNonNull(folder.getParent()));
            Files.setPosixFilePermissions(
                    Files.createDirectories(folder), PosixFilePermissions.fromString("rwxr-xr-x"));
        }
        return folder;
    }
}
