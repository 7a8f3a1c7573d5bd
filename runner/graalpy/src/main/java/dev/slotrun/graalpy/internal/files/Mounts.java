package dev.slotrun.graalpy.internal.files;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.TrustedPaths;
import dev.slotrun.spi.Grant;
import dev.slotrun.spi.Grant.Access;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.spi.SlotRequest;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The tree that one command sees: its grants at their own paths, and made-up folders on the way to them. */
@TrustedPaths(OWN)
public final class Mounts {
    private static final Path TEMP = Memory.name("/tmp");
    private static final Path TIME_ZONES = Memory.name("/usr/share/zoneinfo");
    /** They would show this JVM's own environment, memory and open files. */
    private static final List<Path> KERNEL = List.of(Memory.name("/proc"), Memory.name("/sys"));

    private final Map<Path, Mount> mounts = new HashMap<>();
    private final Map<Path, Path> links = new HashMap<>();
    private final Map<Path, Set<Path>> ways = new HashMap<>();

    /**
     * One grant.
     *
     * @param name where the step sees it
     * @param real where it lies, on disk or in memory
     * @param temporary whether it counts towards the step's temp space
     */
    record Mount(Path name, Path real, Access access, Identity identity, boolean temporary) {
        Path realOf(Path below) {
            return below.equals(name)
                    ? real
                    : real.resolve(name.relativize(below).toString());
        }
    }

    private Mounts() {}

    /** What a context sees while it is prepared. No step's code has run in it, so it may write bytecode. */
    static Mounts forPreparing(Library library) {
        Mounts tree = new Mounts();
        tree.add(Library.HOME, library.root(), Access.WRITE, Identity.PROCESS, false);
        return tree;
    }

    public static Mounts of(SlotRequest request, LauncherInfo host, List<Path> privatePaths, FileSystem temp)
            throws IOException {
        Mounts tree = new Mounts();
        List<Grant> grants = new ArrayList<>();
        if (request.guarded()) {
            for (Path folder : List.of(TEMP, host.home())) {
                tree.add(
                        folder, Files.createDirectories(Memory.at(temp, folder)), Access.WRITE, Identity.PROCESS, true);
            }
            for (Path folder : Stream.concat(Stream.of(TIME_ZONES), host.systemPaths().stream())
                    .toList()) {
                if (Files.isDirectory(folder)) {
                    grants.add(new Grant(folder.toRealPath(), Access.READ, false));
                    tree.addLink(folder, folder.toRealPath());
                }
            }
        } else {
            TEMP.getFileSystem().getRootDirectories().forEach(root -> grants.add(new Grant(root, Access.WRITE, false)));
        }
        grants.addAll(request.grants());
        for (Grant grant : grants) {
            Path name = Path.of(grant.path().toString());
            if (KERNEL.stream().noneMatch(name::startsWith)) {
                tree.add(name, grant.path(), grant.access(), Identity.at(grant, request, host), false);
            }
        }
        for (Path path : Stream.concat(KERNEL.stream(), privatePaths.stream()).toList()) {
            Mount above = tree.mountOf(path);
            if (above != null && !Memory.holds(above.real())) {
                tree.add(path, path, Access.HIDE, Identity.PROCESS, false);
            }
        }
        request.links().forEach(tree::addLink);
        Path cwd = Path.of(request.cwd().toString());
        tree.ways.putIfAbsent(cwd, new HashSet<>());
        tree.addWayTo(cwd);
        return tree;
    }

    /** Adds the standard library, read-only. */
    Mounts with(Library library) {
        add(Library.HOME, library.root(), Access.READ, Identity.PROCESS, false);
        return this;
    }

    /** The deepest one at or above the path. */
    @Nullable
    Mount mountOf(Path name) {
        for (Path above = name; above != null; above = above.getParent()) {
            Mount found = mounts.get(above);
            if (found != null) {
                return found;
            }
        }
        return null;
    }

    /** The target of a link outside the grants that the request's own paths led through. */
    @Nullable
    Path linkAt(Path name) {
        return links.get(name);
    }

    /** Whether a grant lies below it, or it is the working folder. */
    boolean isWay(Path name) {
        return ways.containsKey(name);
    }

    Set<Path> waysOn(Path name) {
        return ways.getOrDefault(name, Set.of());
    }

    /** Moving such a path would take a blocked one out from under its cover. */
    boolean isPinned(Path name) {
        return mounts.keySet().stream().anyMatch(mount -> mount.startsWith(name));
    }

    private void add(Path name, Path real, Access access, Identity identity, boolean temporary) {
        mounts.put(name, new Mount(name, real, access, identity, temporary));
        if (access != Access.HIDE) {
            addWayTo(name);
        }
    }

    private void addLink(Path link, Path target) {
        if (!link.equals(target)) {
            links.put(link, target);
            addWayTo(link);
        }
    }

    private void addWayTo(Path name) {
        for (Path entry = name; entry.getParent() != null; entry = Objects.requireNonNull(entry.getParent())) {
            ways.computeIfAbsent(entry.getParent(), _ -> new HashSet<>()).add(entry);
        }
    }
}
