package dev.slotrun.internal.packages;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Posix;
import dev.slotrun.internal.Folders;
import dev.slotrun.internal.JsonText;
import dev.slotrun.internal.launcher.LauncherInfo;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.System.Logger.Level;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/**
 * Environments by key. One appears by a rename, whole, so a folder of its name needs no further check. Beside it lie
 * {@code KEY.lock} and, during an installation or after a killed one, {@code KEY.work-*}.
 */
public final class PackageCache {
    private static final String FORMAT = "v2-";
    private static final String RELEASED_FORMAT = "v1-";
    private static final String WORK = ".work-";
    // A file lock keeps other processes out. Within this one, closing any channel to the file would drop it.
    private static final Set<Path> LOCKED_HERE = ConcurrentHashMap.newKeySet();

    private final Path root;
    private final LauncherInfo host;
    private final Action remover;

    /** Something to do with a folder. */
    @FunctionalInterface
    public interface Action {
        void accept(Path folder) throws IOException;
    }

    /** Makes an environment somewhere inside an empty work folder, for use once it has been moved to its place. */
    @FunctionalInterface
    public interface Maker {
        Environment make(Path work, Environment place) throws IOException;
    }

    private PackageCache(Path root, LauncherInfo host, Action remover) {
        this.root = root;
        this.host = host;
        this.remover = remover;
    }

    /** {@code places} have no link in them: the usual one, and the one for a root whose home slots cannot enter. */
    public static PackageCache open(List<Path> places, LauncherInfo host, Action remover) {
        Path root = places.getFirst();
        try {
            if (host.slots() && !host.namespaces()) {
                boolean mayMove = Posix.uid() == 0 && System.getenv("XDG_CACHE_HOME") == null;
                root = mayMove && !isReachable(root, host) ? places.getLast() : root;
                if (!isReachable(root, host)) {
                    throw new IOException(
                            "slots cannot enter a folder above it, and this host allows no mount namespaces");
                }
            }
            claim(root, host);
            return new PackageCache(root, host, remover);
        } catch (IOException error) {
            throw new RunnerException(
                    Reason.UNAVAILABLE,
                    "cannot keep packages in %s (%s); set XDG_CACHE_HOME to another folder"
                            .formatted(root, Folders.describe(error)),
                    error);
        }
    }

    /** The user is part of it, because build code that one user names must not make what another imports. */
    public String keyOf(String user, Requirements wanted, IndexSettings index) {
        List<Object> interpreter = List.of(host.python(), host.pythonVersion(), System.getProperty("os.arch"));
        byte[] identity = JsonText.write(List.of(user, interpreter, wanted.identity(), index.identity()));
        try {
            return FORMAT
                    + HexFormat.of()
                            .formatHex(MessageDigest.getInstance("SHA-256").digest(identity), 0, 20);
        } catch (NoSuchAlgorithmException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    /** Where the first format kept the modules of the same key, if it did. */
    public Path released(String key) {
        return root.resolve(key.replace(FORMAT, RELEASED_FORMAT)).resolve("site");
    }

    /** Makes the environment, unless it is there or another thread or process is making it. */
    public Environment get(String key, Maker maker, BooleanSupplier cancelled) throws IOException {
        Path folder = root.resolve(key);
        while (!Files.isDirectory(folder, NOFOLLOW_LINKS)) {
            if (cancelled.getAsBoolean()) {
                throw new InterruptedIOException("the wait for packages was cancelled");
            }
            if (!withLock(key, _ -> makeIfMissing(key, maker))) {
                LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(50));
            }
        }
        return new Environment(folder);
    }

    private void makeIfMissing(String key, Maker maker) throws IOException {
        if (Files.isDirectory(root.resolve(key), NOFOLLOW_LINKS)) {
            return;
        }
        sweep(key);
        Path work = Files.createTempDirectory(root, key + WORK);
        try {
            Environment.setMode(work, "rwx--x--x");
            Files.move(maker.make(work, new Environment(root.resolve(key))).folder(), root.resolve(key), ATOMIC_MOVE);
        } finally {
            remove(work);
        }
    }

    /** Removes the work folders of installations that were killed. */
    private void sweep(String ownKey) throws IOException {
        try (DirectoryStream<Path> folders = Files.newDirectoryStream(root, "v*" + WORK + "*")) {
            for (Path work : folders) {
                String name = work.getFileName().toString();
                String key = name.substring(0, name.indexOf(WORK));
                if (key.equals(ownKey)) {
                    remove(work);
                } else {
                    withLock(key, _ -> remove(work));
                }
            }
        }
    }

    private void remove(Path work) {
        try {
            remover.accept(work);
        } catch (IOException stuck) {
            System.getLogger("dev.slotrun").log(Level.WARNING, "cannot remove " + work + ": " + stuck);
        }
    }

    /** False if another holds the lock. */
    private boolean withLock(String key, Action action) throws IOException {
        Path file = root.resolve(key + ".lock");
        if (!LOCKED_HERE.add(file)) {
            return false;
        }
        try (FileChannel channel = FileChannel.open(file, CREATE, WRITE, NOFOLLOW_LINKS)) {
            boolean locked = channel.tryLock() != null;
            if (locked) {
                action.accept(root);
            }
            return locked;
        } finally {
            LOCKED_HERE.remove(file);
        }
    }

    private static void claim(Path root, LauncherInfo host) throws IOException {
        if (root.toString().contains(":")) {
            throw new IOException("PATH cannot hold a name with a colon");
        }
        boolean byModes = host.slots() && !host.namespaces();
        if (byModes) {
            makePassable(root);
        }
        FileStatus status = FileStatus.of(Folders.makePrivate(root), NOFOLLOW_LINKS);
        if (!status.isFolder() || status.uid() != Posix.uid() || (status.mode() & 022) != 0) {
            throw new IOException("another user can write there");
        }
        if (byModes && (status.mode() & 011) != 011) {
            Environment.setMode(root, "rwx--x--x");
        }
    }

    private static void makePassable(Path folder) throws IOException {
        Path parent = folder.getParent();
        if (parent != null && !Files.isDirectory(folder)) {
            makePassable(parent);
            Environment.setMode(Files.createDirectories(folder), "rwx--x--x");
        }
    }

    private static boolean isReachable(Path root, LauncherInfo host) throws IOException {
        for (Path above = root.getParent(); above != null; above = above.getParent()) {
            if (Files.exists(above)) {
                FileStatus status = FileStatus.of(above);
                if ((status.mode() & (status.gid() == host.group() ? 010 : 01)) == 0) {
                    return false;
                }
            }
        }
        return true;
    }
}
