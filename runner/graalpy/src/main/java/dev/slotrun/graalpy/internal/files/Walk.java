package dev.slotrun.graalpy.internal.files;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static dev.slotrun.base.TrustedPaths.Reason.PORTABLE;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.graalpy.internal.files.Mounts.Mount;
import dev.slotrun.spi.Grant.Access;
import java.io.IOException;
import java.nio.file.FileSystemLoopException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Resolves a path one name at a time inside a step's tree, so that neither a link nor {@code ..} can leave it. */
record Walk(Mounts mounts, Library library) {
    private static final int MAX_LINKS = 40;

    /** Only the last name may be missing. */
    Place to(Path absolute, boolean followLast) throws IOException {
        Deque<Path> rest = new ArrayDeque<>();
        absolute.forEach(rest::add);
        Place current = at(Objects.requireNonNull(absolute.getRoot()));
        for (int followed = 0; !rest.isEmpty(); ) {
            enter(current);
            Place next = at(current.name().resolve(rest.pop()).normalize());
            Path target = rest.isEmpty() && !followLast ? null : targetOf(next);
            if (target == null) {
                current = next;
                continue;
            }
            if (++followed > MAX_LINKS) {
                throw new FileSystemLoopException(absolute.toString());
            }
            for (int index = target.getNameCount() - 1; index >= 0; index--) {
                rest.push(target.getName(index));
            }
            if (target.getRoot() != null) {
                current = at(target.getRoot().toAbsolutePath());
            }
        }
        return current;
    }

    /** Null if it is no link. */
    @Nullable
    @TrustedPaths(HELD)
    Path targetOf(Place place) throws IOException {
        FileStatus status = place.status();
        if (status == null) {
            return mounts.linkAt(place.name());
        }
        if (!status.isLink()) {
            return null;
        }
        try (Descriptor folder = place.visible().openFolderAbove()) {
            return Path.of(Files.readSymbolicLink(folder.path().resolve(place.fileName()))
                    .toString());
        }
    }

    private void enter(Place folder) throws IOException {
        if (!folder.existing().isFolder()) {
            throw new NotDirectoryException(folder.name().toString());
        }
        FileStatus status = folder.visible().status();
        folder.require(status == null || folder.identity().may(Identity.ENTER, status));
    }

    @TrustedPaths(PORTABLE)
    private Place at(Path name) throws IOException {
        Mount mount = mounts.mountOf(name);
        if (mount == null || (mount.access() == Access.HIDE && mounts.isWay(name))) {
            return new Place(name, mount, null, mounts.isWay(name) || name.getParent() == null);
        }
        Path real = mount.realOf(name);
        if (mount.name().equals(Library.HOME)) {
            library.provide(name);
        }
        try {
            FileStatus status = FileStatus.of(real, NOFOLLOW_LINKS);
            // Where names ignore case, another spelling must not get past a blocked path.
            Path spelled = Memory.holds(real) || Descriptor.serves(real) ? name : real.toRealPath(NOFOLLOW_LINKS);
            return new Place(spelled, mounts.mountOf(spelled), status, false);
        } catch (NoSuchFileException missing) {
            return new Place(name, mount, null, mounts.isWay(name) && !isRemovable(mount));
        }
    }

    /** A working folder that the step has removed stays removed. */
    private static boolean isRemovable(Mount mount) {
        return !mount.temporary() && mount.name().getParent() != null;
    }
}
