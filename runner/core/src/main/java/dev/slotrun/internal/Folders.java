package dev.slotrun.internal;

import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Objects;

/** Where Slotrun keeps things. */
public final class Folders {
    private Folders() {}

    /** {@code SLOTRUN_STATE_DIR}, or else {@code slotrun} in the XDG state folder. */
    public static Path defaultState() {
        String chosen = System.getenv("SLOTRUN_STATE_DIR");
        return chosen == null || chosen.isEmpty()
                ? xdg("XDG_STATE_HOME", ".local/state")
                : Path.of(chosen).toAbsolutePath();
    }

    /** For what is slow to make and safe to share. */
    public static Path cache() {
        return xdg("XDG_CACHE_HOME", ".cache");
    }

    /** Where steps' packages are kept, and where root keeps them if slots cannot reach that. */
    public static List<Path> packageCaches() {
        return List.of(
                cache().resolve("packages"),
                Path.of("/var/cache/slotrun-packages").toAbsolutePath());
    }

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

    /** The JDK's commonest file errors carry only a path. This adds what happened to it. */
    public static String describe(IOException error) {
        return switch (error) {
            case AccessDeniedException denied -> denied.getFile() + ": permission denied";
            case NoSuchFileException missing -> missing.getFile() + ": no such file or folder";
            case NotDirectoryException file -> file.getFile() + ": not a folder";
            case FileAlreadyExistsException taken -> taken.getFile() + ": a file of that name is in the way";
            default -> Objects.toString(error.getMessage(), error.toString());
        };
    }

    private static Path xdg(String variable, String belowHome) {
        String chosen = System.getenv(variable);
        String home = Objects.toString(System.getenv("HOME"), System.getProperty("user.home"));
        Path base = chosen != null && chosen.startsWith("/") ? Path.of(chosen) : Path.of(home, belowHome);
        return base.resolve("slotrun").toAbsolutePath();
    }
}
