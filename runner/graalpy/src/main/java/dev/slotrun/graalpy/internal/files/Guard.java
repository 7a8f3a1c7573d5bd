package dev.slotrun.graalpy.internal.files;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.slotrun.LogListener.Stream;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.nio.channels.FileChannel;
import java.nio.channels.SeekableByteChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.AccessMode;
import java.nio.file.CopyOption;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NotDirectoryException;
import java.nio.file.NotLinkException;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import org.graalvm.polyglot.io.FileSystem;
import org.jspecify.annotations.Nullable;

/**
 * The only file system that a context has. Its paths are only names: each call walks one to a place inside a grant, and
 * acts there. Calls take turns, so a step's threads cannot change a path between its check and its use.
 */
@TrustedPaths(HELD)
public final class Guard implements FileSystem {
    private static final Set<OpenOption> PASSED_ON = Set.of(READ, WRITE, APPEND, TRUNCATE_EXISTING);
    private static final int SETUID_OR_SETGID = 06000;

    private final Library library;
    private final Map<Path, OutputStream> devices;
    private final List<FileChannel> open = new ArrayList<>();
    private int pruneAt = 64;
    private @Nullable Mounts mounts;
    private volatile Path cwd = Library.HOME;
    private volatile boolean filledTemp;

    public Guard(Library library, Function<Stream, OutputStream> logs) {
        this.library = library;
        mounts = Mounts.forPreparing(library);
        devices = Map.of(
                Memory.name("/dev/null"), OutputStream.nullOutputStream(),
                Memory.name("/dev/stdout"), logs.apply(Stream.STDOUT),
                Memory.name("/dev/stderr"), logs.apply(Stream.STDERR));
    }

    /** Changes from the tree for preparing to the step's. */
    public synchronized void admit(Mounts granted) {
        mounts = granted.with(library);
    }

    /** Closes every file of the step, and refuses whatever it asks later. */
    public synchronized void revoke() {
        mounts = null;
        for (FileChannel channel : open) {
            try {
                channel.close();
            } catch (IOException closedAnyway) {
                // Nobody is left to tell.
            }
        }
        open.clear();
    }

    public boolean filledTemp() {
        return filledTemp;
    }

    @Override
    public Path parsePath(URI uri) {
        if (!"file".equals(uri.getScheme())) {
            throw new UnsupportedOperationException("only file: URIs name files");
        }
        return Path.of(uri);
    }

    @Override
    public Path parsePath(String path) {
        return Path.of(path);
    }

    @Override
    public Path toAbsolutePath(Path path) {
        return cwd.resolve(path);
    }

    @Override
    public synchronized Path toRealPath(Path path, LinkOption... options) throws IOException {
        return devices.containsKey(path)
                ? path
                : walk(path, follows(options)).existing().name();
    }

    @Override
    public void setCurrentWorkingDirectory(Path folder) {
        try {
            cwd = toRealPath(folder);
        } catch (IOException error) {
            throw new IllegalArgumentException(error);
        }
    }

    @Override
    public Path getTempDirectory() {
        return Memory.name("/tmp");
    }

    @Override
    public synchronized void checkAccess(Path path, Set<? extends AccessMode> modes, LinkOption... options)
            throws IOException {
        if (devices.containsKey(path)) {
            return;
        }
        Place place = walk(path, follows(options)).existing();
        FileStatus status = place.status();
        for (AccessMode mode : modes) {
            Place _ = mode == AccessMode.WRITE ? place.writable() : place.visible();
            int right = mode == AccessMode.READ
                    ? Identity.READ
                    : mode == AccessMode.WRITE ? Identity.WRITE : Identity.ENTER;
            place.require(status == null || place.identity().may(right, status));
            if (status != null && !Memory.holds(place.real())) {
                place.real().getFileSystem().provider().checkAccess(place.real(), mode);
            }
        }
    }

    @Override
    public synchronized Map<String, Object> readAttributes(Path path, String attributes, LinkOption... options)
            throws IOException {
        if (devices.containsKey(path)) {
            return Attributes.madeUp(path, Attributes.DEVICE | 0666);
        }
        Place place = walk(path, follows(options));
        if (place.status() != null) {
            return Attributes.of(place.real());
        }
        boolean link = mounts().linkAt(place.name()) != null;
        return Attributes.madeUp(
                (link ? place : place.existing()).name(), link ? Attributes.LINK | 0777 : Attributes.FOLDER | 0555);
    }

    @Override
    public synchronized Path readSymbolicLink(Path link) throws IOException {
        Place place = walk(link, false);
        Path target = new Walk(mounts(), library).targetOf(place);
        if (target == null) {
            throw new NotLinkException(place.existing().name().toString());
        }
        return target;
    }

    @Override
    public synchronized DirectoryStream<Path> newDirectoryStream(Path path, DirectoryStream.Filter<? super Path> filter)
            throws IOException {
        Place place = walk(path, true).existing().visible();
        Set<String> names = new TreeSet<>();
        if (!place.madeUp()) {
            try (Descriptor folder = place.open()) {
                if (!folder.status().isFolder()) {
                    throw new NotDirectoryException(path.toString());
                }
                place.require(place.identity().may(Identity.READ, folder.status()));
                try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder.path())) {
                    entries.forEach(entry -> names.add(entry.getFileName().toString()));
                }
            }
        }
        if (place.madeUp() || Objects.requireNonNull(place.mount()).temporary()) {
            mounts().waysOn(place.name())
                    .forEach(way -> names.add(way.getFileName().toString()));
        }
        List<Path> accepted = new ArrayList<>();
        for (String name : names) {
            if (filter.accept(path.resolve(name))) {
                accepted.add(path.resolve(name));
            }
        }
        return new Listing(accepted);
    }

    @Override
    public synchronized SeekableByteChannel newByteChannel(
            Path path, Set<? extends OpenOption> options, FileAttribute<?>... attributes) throws IOException {
        OutputStream device = devices.get(path);
        if (device != null) {
            return new Channels.Device(device);
        }
        Set<OpenOption> passed = new HashSet<>(options);
        passed.retainAll(PASSED_ON);
        boolean writes = options.contains(WRITE) || options.contains(APPEND);
        boolean exclusive = writes && options.contains(CREATE_NEW);
        Place place = walk(path, !exclusive && !options.contains(NOFOLLOW_LINKS));
        if (place.isFolder() && !exclusive) {
            if (writes) {
                throw Place.failure(path, "Is a directory");
            }
            return new Channels.Device(OutputStream.nullOutputStream());
        }
        FileChannel channel = exclusive || (writes && options.contains(CREATE) && !place.exists())
                ? changes().createFile(place, passed, modeIn(attributes))
                : openExisting(place.existing(), passed, writes);
        remember(channel);
        boolean temporary = Objects.requireNonNull(place.mount()).temporary();
        return Memory.holds(place.real()) ? new Channels.InMemory(channel, () -> noteFull(temporary)) : channel;
    }

    @Override
    public synchronized void createDirectory(Path folder, FileAttribute<?>... attributes) throws IOException {
        changes().createFolder(walk(folder, false));
    }

    @Override
    public synchronized void createSymbolicLink(Path link, Path target, FileAttribute<?>... attributes)
            throws IOException {
        changes().createLink(walk(link, false), target);
    }

    @Override
    public void createLink(Path link, Path existing) throws IOException {
        throw Place.failure(link, "Operation not permitted");
    }

    @Override
    public synchronized void delete(Path path) throws IOException {
        changes().remove(walk(path, false));
    }

    @Override
    public synchronized void move(Path source, Path target, CopyOption... options) throws IOException {
        changes().move(walk(source, false), walk(target, false));
    }

    @Override
    public synchronized void setAttribute(Path path, String attribute, Object value, LinkOption... options)
            throws IOException {
        changes().setAttribute(walk(path, follows(options)), attribute, value);
    }

    private static FileChannel openExisting(Place place, Set<OpenOption> options, boolean writes) throws IOException {
        try (Descriptor file = (writes ? place.writable() : place.visible()).open()) {
            FileStatus status = file.status();
            int rights = (writes ? Identity.WRITE : 0) | (!writes || options.contains(READ) ? Identity.READ : 0);
            // A FIFO would block, and a device is the host's. The kernel lets a file stay setuid when root writes it.
            place.require(status.isFile()
                    && place.identity().may(rights, status)
                    && !(writes && (status.mode() & SETUID_OR_SETGID) != 0));
            return FileChannel.open(file.path(), options);
        }
    }

    private void remember(FileChannel channel) {
        if (open.size() >= pruneAt) {
            open.removeIf(earlier -> !earlier.isOpen());
            pruneAt = 64 + 2 * open.size();
        }
        open.add(channel);
    }

    private void noteFull(boolean temporary) {
        if (temporary) {
            filledTemp = true;
        }
    }

    private Place walk(Path path, boolean followLast) throws IOException {
        return new Walk(mounts(), library).to(toAbsolutePath(path), followLast);
    }

    private Changes changes() throws IOException {
        return new Changes(mounts());
    }

    private Mounts mounts() throws IOException {
        if (mounts == null) {
            throw new AccessDeniedException("the step has ended");
        }
        return mounts;
    }

    private static boolean follows(LinkOption... options) {
        return options.length == 0;
    }

    private static int modeIn(FileAttribute<?>... attributes) {
        return attributes.length > 0 && attributes[0].value() instanceof Set<?> named ? Identity.modeOf(named) : 0660;
    }

    private record Listing(List<Path> entries) implements DirectoryStream<Path> {
        @Override
        public Iterator<Path> iterator() {
            return entries.iterator();
        }

        @Override
        public void close() {}
    }
}
