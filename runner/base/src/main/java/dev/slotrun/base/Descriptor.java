package dev.slotrun.base;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URLDecoder;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryNotEmptyException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;

/**
 * An open file or folder that was reached through no link. It stays the same one, whatever a slot renames. In memory and
 * on other systems than Linux, where there are no slots, it is only the file's name.
 */
public final class Descriptor implements AutoCloseable {
    static final int AT_FDCWD = -100;

    private static final int OPENAT2 = 437;
    private static final int ONLY_NAMED = -1;
    private static final int ELOOP = 40;
    private static final String LINK_IN_THE_WAY = "a symbolic link is in the way, and is not followed";
    private static final long O_NONBLOCK = 04000;
    private static final long O_CLOEXEC = 02000000;
    private static final long O_PATH = 010000000;
    private static final long O_NOFOLLOW = "aarch64".equals(System.getProperty("os.arch")) ? 0100000 : 0400000;
    private static final long RESOLVE_NO_SYMLINKS = 4;

    private final int number;
    private final Path path;
    private final Path name;

    private Descriptor(int number, Path path, Path name) {
        this.number = number;
        this.path = path;
        this.name = name;
    }

    /** Whether descriptors work for this path: it is on a real disk, under a Linux that has {@code openat2}. */
    public static boolean serves(Path path) {
        return FileStatus.isOnUnixDisk(path) && "Linux".equals(System.getProperty("os.name")) && Probe.WORKS;
    }

    /** Only names the file, so a FIFO cannot block and a device is not touched. A link is opened as itself. */
    public static Descriptor open(Path absolute) throws IOException {
        return serves(absolute) ? open(AT_FDCWD, absolute, O_PATH | O_NOFOLLOW, absolute) : named(absolute);
    }

    /** As {@link #open}, and refuses anything but a folder. */
    public static Descriptor openFolder(Path absolute) throws IOException {
        return open(absolute).requireFolder();
    }

    /** Opens a regular file for reading. Anything else is refused, as is a link anywhere on the way. */
    public static FileChannel read(Path absolute) throws IOException {
        try (Descriptor file = open(absolute)) {
            return file.content();
        }
    }

    /** All of a regular file, as {@link #read(Path)} opens it. One over the limit is refused unread. */
    public static byte[] read(Path absolute, int limit) throws IOException {
        try (FileChannel file = read(absolute)) {
            long size = file.size();
            if (size > limit) {
                throw new FileSystemException(
                        absolute.toString(), null, "it is %d bytes, over the limit of %d".formatted(size, limit));
            }
            byte[] content = new byte[(int) size];
            int length = Channels.newInputStream(file).readNBytes(content, 0, content.length);
            return length == content.length ? content : Arrays.copyOf(content, length);
        }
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
    public Descriptor child(String entry) throws IOException {
        return number == ONLY_NAMED
                ? named(path.resolve(entry))
                : open(number, Path.of(entry), O_PATH | O_NOFOLLOW, name.resolve(entry));
    }

    /** As {@link #child(String)}, for an entry as a listing of {@link #path} gave it. Its name need not be text. */
    public Descriptor child(Path listed) throws IOException {
        String entry = String.valueOf(listed.getFileName());
        if (number == ONLY_NAMED) {
            return named(listed);
        }
        if (entry.chars().allMatch(letter -> letter < 0x80)) {
            return child(entry);
        }
        // A URI is the one form in which the JDK shows a name's bytes.
        String escaped = listed.toUri().getRawPath().replaceFirst("/$", "").replace("+", "%2B");
        byte[] bytes = (URLDecoder.decode(escaped.substring(escaped.lastIndexOf('/') + 1), ISO_8859_1) + "\0")
                .getBytes(ISO_8859_1);
        byte[] how = how(O_PATH | O_NOFOLLOW);
        return opened(
                LinuxCalls.LIBC.syscall(OPENAT2, number, bytes, how, how.length), name.resolve(listed.getFileName()));
    }

    /** As {@link #child(String)}, and refuses anything but a folder. */
    public Descriptor folder(String entry) throws IOException {
        return child(entry).requireFolder();
    }

    /** Opens a folder in this one, making it with exactly these permissions if it is missing. */
    public Descriptor makeFolder(String entry, int permissions) throws IOException {
        try {
            return folder(entry);
        } catch (NoSuchFileException missing) {
            try {
                Files.createDirectory(at(entry), initially(permissions));
            } catch (FileAlreadyExistsException madeMeanwhile) {
                return folder(entry);
            } catch (FileSystemException error) {
                throw naming(entry, error);
            }
            try (Descriptor made = folder(entry)) {
                made.restoreUmasked(permissions);
            }
            return folder(entry);
        }
    }

    /** Makes a new file in this folder with exactly these permissions. A name that is taken is refused. */
    public FileChannel create(String entry, int permissions) throws IOException {
        FileChannel file;
        try {
            file = FileChannel.open(at(entry), Set.of(CREATE_NEW, WRITE), initially(permissions));
        } catch (FileSystemException error) {
            throw naming(entry, error);
        }
        try (Descriptor made = child(entry)) {
            made.restoreUmasked(permissions);
            return file;
        } catch (IOException error) {
            file.close();
            throw error;
        }
    }

    /** Opens this regular file for reading. */
    public FileChannel content() throws IOException {
        FileStatus status = status();
        if (!status.isFile()) {
            throw new FileSystemException(name.toString(), null, "it is " + status.kind() + ", not a regular file");
        }
        try {
            return FileChannel.open(path);
        } catch (FileSystemException error) {
            throw naming("", error);
        }
    }

    /** Up to {@code limit} names in this folder, in no order. */
    public List<String> names(int limit) throws IOException {
        try (Stream<Path> entries = Files.list(path)) {
            return entries.limit(limit)
                    .map(entry -> entry.getFileName().toString())
                    .toList();
        } catch (UncheckedIOException error) {
            throw Objects.requireNonNull(error.getCause());
        } catch (FileSystemException error) {
            throw naming("", error);
        }
    }

    /** Moves an entry in one step, over a file or a link that has the new name. */
    public void rename(String entry, Descriptor to, String newEntry) throws IOException {
        try {
            Files.move(at(entry), to.at(newEntry), ATOMIC_MOVE);
        } catch (FileSystemException error) {
            throw naming(entry, error);
        }
    }

    /** Removes a file, a link or an empty folder, if it is there. */
    public void remove(String entry) throws IOException {
        try {
            Files.deleteIfExists(at(entry));
        } catch (FileSystemException error) {
            throw naming(entry, error);
        }
    }

    /** After this, a power cut loses nothing of this file, or no name in this folder. Other kinds hold nothing. */
    public void sync() throws IOException {
        FileStatus status = status();
        if (status.isFile() || (status.isFolder() && FileStatus.isOnUnixDisk(path))) {
            try (FileChannel channel = FileChannel.open(path)) {
                channel.force(true);
            } catch (FileSystemException error) {
                throw naming("", error);
            }
        }
    }

    /** Does nothing to a link, or where files have no modes. */
    public void setMode(int permissions) throws IOException {
        if (FileStatus.isOnUnixDisk(path) && !status().isLink()) {
            Posix.check(Posix.LIBC.chmod(path.toString(), permissions), name);
        }
    }

    /** The path by which it was opened, for messages. */
    public Path name() {
        return name;
    }

    /** This folder again, opened so that it can be locked. */
    public Descriptor forLocking() throws IOException {
        return open(number, Path.of("."), O_NONBLOCK, name);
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

    /** Adds what the group needs to read a file or enter a folder, if the service owns it or is root. */
    public static void letGroupRead(Path absolute, int gid) throws IOException {
        FileStatus seen = FileStatus.of(absolute, LinkOption.NOFOLLOW_LINKS);
        int needed = seen.isFolder() ? 050 : 040;
        if (seen.gid() == gid && (seen.mode() & needed) == needed) {
            return;
        }
        try (Descriptor opened = open(absolute)) {
            FileStatus status = opened.status();
            if ((status.uid() == Posix.uid() || Posix.uid() == 0) && (status.isFolder() || status.isFile())) {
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

    private Descriptor requireFolder() throws IOException {
        try {
            FileStatus status = status();
            if (status.isLink()) {
                throw new FileSystemException(name.toString(), null, LINK_IN_THE_WAY);
            }
            if (!status.isFolder()) {
                throw new NotDirectoryException(name.toString());
            }
            return this;
        } catch (IOException error) {
            close();
            throw error;
        }
    }

    /** The kernel follows no link in a last name that it makes, renames or removes. It would in a longer path. */
    private Path at(String entry) {
        if (entry.isEmpty() || entry.contains("/") || entry.equals(".") || entry.equals("..")) {
            throw new IllegalArgumentException("'%s' is not a plain name".formatted(entry));
        }
        return path.resolve(entry);
    }

    private FileAttribute<?>[] initially(int permissions) {
        if (!FileStatus.isOnUnixDisk(path)) {
            return new FileAttribute<?>[0];
        }
        char[] shown = "rwxrwxrwx".toCharArray();
        for (int at = 0; at < shown.length; at++) {
            shown[at] = (permissions & (0400 >> at)) == 0 ? '-' : shown[at];
        }
        return new FileAttribute<?>[] {
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString(new String(shown)))
        };
    }

    private void restoreUmasked(int permissions) throws IOException {
        if (status().permissions() != permissions) {
            setMode(permissions);
        }
    }

    /** The same error, with a path that means something to a person. */
    private FileSystemException naming(String entry, FileSystemException error) {
        String file = name.resolve(entry).toString();
        FileSystemException named = switch (error) {
            case NoSuchFileException _ -> new NoSuchFileException(file);
            case AccessDeniedException _ -> new AccessDeniedException(file);
            case FileAlreadyExistsException _ -> new FileAlreadyExistsException(file);
            case NotDirectoryException _ -> new NotDirectoryException(file);
            case DirectoryNotEmptyException _ -> new DirectoryNotEmptyException(file);
            default -> new FileSystemException(file, null, error.getReason());
        };
        named.initCause(error);
        return named;
    }

    private static Descriptor named(Path path) throws IOException {
        Descriptor named = new Descriptor(ONLY_NAMED, path, path);
        named.status();
        return named;
    }

    private static Descriptor open(int folder, Path path, long flags, Path name) throws IOException {
        byte[] how = how(flags);
        return opened(LinuxCalls.LIBC.syscall(OPENAT2, folder, path.toString(), how, how.length), name);
    }

    private static byte[] how(long flags) {
        return ByteBuffer.allocate(24)
                .order(ByteOrder.nativeOrder())
                .putLong(flags | O_CLOEXEC)
                .putLong(0)
                .putLong(RESOLVE_NO_SYMLINKS)
                .array();
    }

    private static Descriptor opened(long result, Path name) throws IOException {
        if (result < 0 && Posix.LIBC.errno() == ELOOP) {
            throw new FileSystemException(name.toString(), null, LINK_IN_THE_WAY);
        }
        return new Descriptor(Posix.check((int) result, name), Path.of("/proc/self/fd/" + result), name);
    }

    /** Asked only for a path on disk, so that work in memory loads no native code. */
    private static final class Probe {
        static final boolean WORKS = works();

        private static boolean works() {
            try (Descriptor root = open(AT_FDCWD, Path.of("/"), O_PATH, Path.of("/"))) {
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
