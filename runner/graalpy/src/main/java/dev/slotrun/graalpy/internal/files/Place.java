package dev.slotrun.graalpy.internal.files;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.graalpy.internal.files.Mounts.Mount;
import dev.slotrun.spi.Grant.Access;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Where a path led. Its name has no link and no {@code ..} in it.
 *
 * @param mount null outside every grant
 * @param status null if nothing is there, or only a made-up folder
 * @param madeUp whether it is a folder that exists only as the way to a grant
 */
record Place(Path name, @Nullable Mount mount, @Nullable FileStatus status, boolean madeUp) {

    /** GraalPy finds the errno from the reason, so each is worded as {@code strerror} words it. */
    static FileSystemException failure(Path name, String reason) {
        return new FileSystemException(name.toString(), null, reason);
    }

    boolean exists() {
        return madeUp || status != null;
    }

    boolean isFolder() {
        return madeUp || (status != null && status.isFolder());
    }

    Identity identity() {
        return mount == null ? Identity.PROCESS : mount.identity();
    }

    Path real() {
        return Objects.requireNonNull(mount).realOf(name);
    }

    String fileName() {
        return name.getFileName().toString();
    }

    Place existing() throws IOException {
        if (!exists()) {
            throw new NoSuchFileException(name.toString());
        }
        return this;
    }

    Place visible() throws IOException {
        require(madeUp || mount == null || mount.access() != Access.HIDE);
        return this;
    }

    Place writable() throws IOException {
        visible();
        require(mount == null || mount.access() != Access.STAGED);
        if (madeUp || mount == null || !mount.access().isWritable()) {
            throw failure(name, "Read-only file system");
        }
        return this;
    }

    void require(boolean allowed) throws AccessDeniedException {
        if (!allowed) {
            throw new AccessDeniedException(name.toString());
        }
    }

    /** Opened through no link, so it lies in this grant even if another command has swapped a folder since the walk. */
    Descriptor open() throws IOException {
        return Descriptor.open(real());
    }

    Descriptor openFolderAbove() throws IOException {
        Descriptor folder = Descriptor.open(Objects.requireNonNull(real().getParent()));
        if (!folder.status().isFolder()) {
            folder.close();
            throw failure(name, "Not a directory");
        }
        return folder;
    }
}
