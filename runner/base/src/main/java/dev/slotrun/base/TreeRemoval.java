package dev.slotrun.base;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryNotEmptyException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.UUID;

/** {@link UntrustedTree#remove}. It holds few descriptors at any depth: a folder that lies deep is moved to the top. */
final class TreeRemoval {
    // Where a descriptor is only a name, this keeps every path under the kernel's 4,096 bytes.
    private static final int MAX_DEPTH = 8;

    private final Reopener reopener;
    private final Deque<Level> levels = new ArrayDeque<>();
    private final Deque<Path> movedToTop = new ArrayDeque<>();

    private record Level(Descriptor folder, Path name, DirectoryStream<Path> stream, Iterator<Path> listed) {}

    private TreeRemoval(Reopener reopener) {
        this.reopener = reopener;
    }

    static void remove(Descriptor folder, String name, Reopener reopener) throws IOException {
        if (name.isEmpty() || name.equals(".") || name.equals("..") || name.contains("/")) {
            throw new IllegalArgumentException("'" + name + "' is not the name of an entry");
        }
        Path tree = folder.path().resolve(name);
        if (!removeIfEmpty(tree)) {
            new TreeRemoval(reopener).run(folder, tree);
        }
    }

    /** False for a folder that has something in it, or whose own folder is closed. */
    static boolean removeIfEmpty(Path entry) throws IOException {
        try {
            Files.deleteIfExists(entry);
            return true;
        } catch (DirectoryNotEmptyException _) {
            return false;
        } catch (AccessDeniedException closed) {
            if (Files.isDirectory(entry, NOFOLLOW_LINKS)) {
                return false;
            }
            throw closed;
        }
    }

    private void run(Descriptor above, Path tree) throws IOException {
        try {
            enter(above, tree);
            while (!levels.isEmpty()) {
                Level level = levels.element();
                if (levels.size() == 1 && !movedToTop.isEmpty()) {
                    removeEntry(level.folder(), movedToTop.pop());
                } else if (level.listed().hasNext()) {
                    removeEntry(level.folder(), level.listed().next());
                } else {
                    leave();
                    delete(level.name());
                }
            }
        } catch (DirectoryIteratorException failure) {
            throw failure.getCause();
        } finally {
            while (!levels.isEmpty()) {
                leave();
            }
        }
    }

    private void removeEntry(Descriptor folder, Path entry) throws IOException {
        if (reopening(folder, () -> removeIfEmpty(entry))) {
            return;
        }
        if (levels.size() < MAX_DEPTH) {
            enter(folder, entry);
            return;
        }
        Descriptor top = levels.getLast().folder();
        Path moved = top.path().resolve(UUID.randomUUID().toString());
        try (Descriptor deep = folder.child(entry)) {
            // A move writes all three folders.
            movedToTop.push(reopening(
                    top, () -> reopening(folder, () -> reopening(deep, () -> Files.move(entry, moved, ATOMIC_MOVE)))));
        } catch (NoSuchFileException _) {
            // Removed by another process's sweep.
        }
    }

    @SuppressWarnings("StreamResourceLeak") // closed when its level is left
    private void enter(Descriptor above, Path entry) throws IOException {
        Descriptor folder;
        try {
            folder = above.child(entry);
        } catch (NoSuchFileException _) {
            return;
        }
        boolean entered = false;
        try {
            if (folder.status().isFolder()) {
                DirectoryStream<Path> stream = reopening(folder, () -> Files.newDirectoryStream(folder.path()));
                levels.push(new Level(folder, entry, stream, stream.iterator()));
                entered = true;
            } else {
                delete(entry);
            }
        } catch (NoSuchFileException _) {
            // As above.
        } finally {
            if (!entered) {
                folder.close();
            }
        }
    }

    /** An entry of the current folder, or the tree itself. The folder above the tree is not ours to open up. */
    private void delete(Path entry) throws IOException {
        if (levels.isEmpty()) {
            Files.deleteIfExists(entry);
        } else {
            boolean _ = reopening(levels.element().folder(), () -> Files.deleteIfExists(entry));
        }
    }

    private void leave() throws IOException {
        Level left = levels.pop();
        try (Descriptor _ = left.folder()) {
            left.stream().close();
        }
    }

    private interface Attempt<T> {
        T run() throws IOException;
    }

    private <T> T reopening(Descriptor folder, Attempt<T> attempt) throws IOException {
        try {
            return attempt.run();
        } catch (NoSuchFileException | DirectoryNotEmptyException notAboutRights) {
            throw notAboutRights;
        } catch (FileSystemException closed) {
            FileStatus status = folder.status();
            if (!status.isFolder()) {
                throw closed;
            }
            try {
                Files.setPosixFilePermissions(folder.path(), PosixFilePermissions.fromString("rwxrwx---"));
            } catch (UnsupportedOperationException _) {
                throw closed;
            } catch (FileSystemException notOurs) {
                reopener.reopen(folder.name(), status.uid());
            }
            return attempt.run();
        }
    }
}
