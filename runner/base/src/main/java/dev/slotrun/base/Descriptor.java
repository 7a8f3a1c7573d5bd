package dev.slotrun.base;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Objects;

/**
 * An open file or folder that was reached through no link. It stays the same one, whatever a slot renames. In memory and
 * on other systems than Linux, where there are no slots, it is only the file's name.
 */
public final class Descriptor implements AutoCloseable {
    static final int AT_FDCWD = -100;

    private static final int OPENAT2 = 437;
    private static final int ONLY_NAMED = -1;
    private static final long O_NONBLOCK = 04000;
    private static final long O_CLOEXEC = 02000000;
    private static final long O_PATH = 010000000;
    private static final long O_NOFOLLOW = "aarch64".equals(System.getProperty("os.arch")) ? 0100000 : 0400000;
    private static final long RESOLVE_NO_SYMLINKS = 4;

    private final int number;
    private final Path path;

    private Descriptor(int number, Path path) {
        this.number = number;
        this.path = path;
    }

    /** Whether descriptors work for this path: it is on a real disk, under a Linux that has {@code openat2}. */
    public static boolean serves(Path path) {
        return FileStatus.isOnUnixDisk(path) && "Linux".equals(System.getProperty("os.name")) && Probe.WORKS;
    }

    /** Only names the file, so a FIFO cannot block and a device is not touched. A link is opened as itself. */
    public static Descriptor open(Path absolute) throws IOException {
        return serves(absolute) ? open(AT_FDCWD, absolute, O_PATH | O_NOFOLLOW) : named(absolute);
    }

    /** Opens a folder, making it and its missing parents. {@code onMade} gets each new one. */
    public static Descriptor makeFolders(Path absolute, Action onMade) throws IOException {
        try {
            return open(absolute);
        } catch (NoSuchFileException missing) {
            String name = absolute.getFileName().toString();
            try (Descriptor parent = makeFolders(Objects.requireNonNull(absolute.getParent()), onMade)) {
                try {
                    Files.createDirectory(parent.path().resolve(name));
                } catch (FileAlreadyExistsException madeMeanwhile) {
                    return parent.child(name);
                }
                try (Descriptor made = parent.child(name)) {
                    onMade.accept(made);
                }
                return parent.child(name);
            }
        }
    }

    /** As {@link #open}, for an entry of this folder. */
    public Descriptor child(String name) throws IOException {
        return number == ONLY_NAMED ? named(path.resolve(name)) : open(number, Path.of(name), O_PATH | O_NOFOLLOW);
    }

    /** This folder again, opened so that it can be locked. */
    public Descriptor forLocking() throws IOException {
        return open(number, Path.of("."), O_NONBLOCK);
    }

    /** A name for the open file itself, for use with {@link Files}. Never follow it if it is a link. */
    public Path path() {
        return path;
    }

    public FileStatus status() throws IOException {
        if (number == ONLY_NAMED) {
            return FileStatus.of(path, NOFOLLOW_LINKS);
        }
        if (!Statx.isReady()) {
            return FileStatus.of(path);
        }
        FileStatus status = Statx.of(number, "");
        if (status == null) {
            throw Posix.lastError(path);
        }
        return status;
    }

    /** Lets the group write it, if the service owns it. What a slot then makes in a folder gets that group too. */
    public void shareWith(int gid) throws IOException {
        FileStatus status = status();
        int mode = status.isFolder() ? 02770 : 0660 | ((status.mode() & 0100) == 0 ? 0 : 0110);
        if (status.uid() != Posix.uid() || !(status.isFolder() || status.isFile())) {
            return;
        }
        if (status.gid() != gid) {
            Posix.setGroup(path(), gid);
        }
        if (status.permissions() != mode) {
            Posix.setMode(path(), mode);
        }
    }

    /** Adds what the group needs to read a file or enter a folder, if the service owns it. */
    public static void letGroupRead(Path absolute, int gid) throws IOException {
        FileStatus seen = FileStatus.of(absolute, LinkOption.NOFOLLOW_LINKS);
        int needed = seen.isFolder() ? 050 : 040;
        if (seen.gid() == gid && (seen.mode() & needed) == needed) {
            return;
        }
        try (Descriptor opened = open(absolute)) {
            FileStatus status = opened.status();
            if (status.uid() == Posix.uid() && (status.isFolder() || status.isFile())) {
                if (status.gid() != gid) {
                    Posix.setGroup(opened.path(), gid);
                }
                Posix.setMode(opened.path(), (status.permissions() & ~070) | needed);
            }
        }
    }

    public int number() {
        return number;
    }

    @Override
    public void close() {
        if (number != ONLY_NAMED) {
            Posix.LIBC.close(number);
        }
    }

    private static Descriptor named(Path path) throws IOException {
        Descriptor named = new Descriptor(ONLY_NAMED, path);
        named.status();
        return named;
    }

    private static Descriptor open(int folder, Path path, long flags) throws IOException {
        byte[] how = ByteBuffer.allocate(24)
                .order(ByteOrder.nativeOrder())
                .putLong(flags | O_CLOEXEC)
                .putLong(0)
                .putLong(RESOLVE_NO_SYMLINKS)
                .array();
        long result = LinuxCalls.LIBC.syscall(OPENAT2, folder, path.toString(), how, how.length);
        return new Descriptor(Posix.check((int) result, path), Path.of("/proc/self/fd/" + result));
    }

    /** Asked only for a path on disk, so that work in memory loads no native code. */
    private static final class Probe {
        static final boolean WORKS = works();

        private static boolean works() {
            try (Descriptor root = open(AT_FDCWD, Path.of("/"), O_PATH)) {
                Statx.probe();
                return root.status().isFolder();
            } catch (IOException | LinkageError unavailable) {
                return false;
            }
        }
    }

    /** Something to do with an open file. */
    @FunctionalInterface
    public interface Action {
        void accept(Descriptor descriptor) throws IOException;
    }
}
