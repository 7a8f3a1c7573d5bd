package dev.slotrun.internal.packages;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.Durable;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Lease;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Posix;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.Xdg;
import dev.slotrun.spi.LauncherInfo;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.System.Logger.Level;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Environments by key. One appears by a rename, whole, so a folder of its name needs no further check. During an
 * installation, or after a killed one, {@code KEY.lock} and {@code KEY.work-*} lie beside it.
 */
@TrustedPaths(OWN)
public final class PackageCache {
    private static final String FORMAT = "v2-";
    static final String FIRST_FORMAT = "v1-";
    static final String WORK = ".work-";

    private final Path root;
    private final LauncherInfo host;
    private final Confinement confinement;

    /** Something to do in an empty work folder. */
    @FunctionalInterface
    interface Work<T> {
        T in(Path folder) throws IOException;
    }

    /** Makes an environment somewhere inside an empty work folder, for use once it has been moved to its place. */
    @FunctionalInterface
    interface Maker {
        Environment make(Path work, Environment place) throws IOException;
    }

    private PackageCache(Path root, LauncherInfo host, Confinement confinement) {
        this.root = root;
        this.host = host;
        this.confinement = confinement;
    }

    /** {@code places} have no link in them: the usual one, and the one for a root whose home slots cannot enter. */
    static PackageCache open(List<Path> places, LauncherInfo host, Confinement confinement) {
        Path root = places.getFirst();
        try {
            if (host.slots() && !host.namespaces()) {
                root = mayMove() && !isReachable(root, host) ? places.getLast() : root;
                if (!isReachable(root, host)) {
                    throw new IOException(
                            "slots cannot enter a folder above it, and this host allows no mount namespaces");
                }
            }
            claim(root, host);
            return new PackageCache(root, host, confinement);
        } catch (IOException error) {
            throw new RunnerException(
                    Reason.UNAVAILABLE,
                    "cannot keep packages in %s (%s); set XDG_CACHE_HOME to another folder"
                            .formatted(root, IoErrors.describe(error)),
                    error);
        }
    }

    String keyOf(String owner, Requirements wanted, IndexSettings index) {
        return FORMAT + digest(List.of(owner, interpreter(), wanted.key(), index.identity()));
    }

    /** Where the first format kept a user's modules for these requirements, if it did. */
    Path firstFormat(String user, Requirements wanted, IndexSettings index) {
        String key = FIRST_FORMAT + digest(List.of(user, interpreter(), wanted.identity(), index.identity()));
        return root.resolve(key).resolve("site");
    }

    /** Where steps' packages are kept, and where root keeps them if slots cannot reach that. */
    public static List<Path> places() {
        return List.of(
                Xdg.cache().resolve("packages"),
                Path.of("/var/cache/slotrun-packages").toAbsolutePath());
    }

    /** Whether the second of those can be this process's. */
    public static boolean mayMove() {
        return "Linux".equals(System.getProperty("os.name"))
                && Posix.uid() == 0
                && System.getenv("XDG_CACHE_HOME") == null;
    }

    static String digest(List<Object> identity) {
        return Sha256.hex(JsonText.write(identity)).substring(0, 40);
    }

    Optional<Environment> find(String key) {
        return Optional.of(root.resolve(key))
                .filter(folder -> Files.isDirectory(folder, NOFOLLOW_LINKS))
                .map(Environment::new);
    }

    /** Makes the environment, unless it is there or another thread or process is making it. */
    Environment get(String key, Maker maker) throws IOException {
        Environment place = new Environment(root.resolve(key));
        while (find(key).isEmpty()) {
            if (confinement.isCancelled()) {
                throw new InterruptedIOException("the wait for packages was cancelled");
            }
            Optional<Environment> made = tryWork(key, work -> {
                if (find(key).isEmpty()) {
                    Durable.rename(maker.make(work, place).folder(), place.folder());
                }
                return place;
            });
            if (made.isEmpty()) {
                LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(50));
            }
        }
        return place;
    }

    /** For work that leaves nothing in the cache. */
    <T> T inWorkFolder(Work<T> work) throws IOException {
        return tryWork(FORMAT + UUID.randomUUID(), work).orElseThrow();
    }

    /** Nothing if another holds the key. */
    private <T> Optional<T> tryWork(String key, Work<T> work) throws IOException {
        Optional<Lease> lease = leaseOf(key);
        if (lease.isEmpty()) {
            return Optional.empty();
        }
        try {
            sweep(key);
            Path folder = Files.createTempDirectory(root, key + WORK);
            try {
                Environment.setMode(folder, "rwx--x--x");
                return Optional.of(work.in(folder));
            } finally {
                remove(folder);
            }
        } finally {
            lease.get().delete();
        }
    }

    /** Removes the work folders of installations that were killed. */
    private void sweep(String ownKey) throws IOException {
        try (DirectoryStream<Path> folders = Files.newDirectoryStream(root, "v*" + WORK + "*")) {
            for (Path work : folders) {
                String name = work.getFileName().toString();
                String key = name.substring(0, name.indexOf(WORK));
                Optional<Lease> lease = key.equals(ownKey) ? Optional.empty() : leaseOf(key);
                if (key.equals(ownKey) || lease.isPresent()) {
                    remove(work);
                }
                if (lease.isPresent()) {
                    lease.get().delete();
                }
            }
        }
    }

    private Optional<Lease> leaseOf(String key) throws IOException {
        return Lease.tryTake(root.resolve(key + ".lock"));
    }

    private void remove(Path work) {
        try {
            confinement.remove(work);
        } catch (IOException | RunnerException stuck) {
            System.getLogger("dev.slotrun").log(Level.WARNING, "cannot remove " + work + ": " + stuck);
        }
    }

    private List<Object> interpreter() {
        return List.of(host.python(), host.pythonVersion(), System.getProperty("os.arch"));
    }

    private static void claim(Path root, LauncherInfo host) throws IOException {
        if (root.toString().contains(":")) {
            throw new IOException("PATH cannot hold a name with a colon");
        }
        boolean byModes = host.slots() && !host.namespaces();
        if (byModes) {
            makePassable(root);
        }
        FileStatus status = FileStatus.of(OwnFolders.makePrivate(root), NOFOLLOW_LINKS);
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
