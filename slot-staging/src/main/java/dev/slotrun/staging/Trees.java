package dev.slotrun.staging;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.FileStatus;
import java.io.IOException;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.UUID;

/** Removes a tree that a command could write. Call it once that command is dead. No link is followed. */
public final class Trees {
    // With names of 255 bytes, this keeps every path under the kernel's 4,096.
    private static final int MAX_DEPTH = 8;

    private final Path root;
    private final Reopener reopener;
    private final Deque<Path> pending = new ArrayDeque<>();

    private Trees(Path root, Reopener reopener) {
        this.root = root;
        this.reopener = reopener;
    }

    /** Copes with folders of any mode and any depth. A missing tree is no error. */
    public static void remove(Path root, Reopener reopener) throws IOException {
        if (!Files.isDirectory(root, NOFOLLOW_LINKS)) {
            Files.deleteIfExists(root);
            return;
        }
        Trees trees = new Trees(root, reopener);
        trees.pending.add(root);
        while (!trees.pending.isEmpty()) {
            Path folder = trees.pending.pop();
            trees.empty(folder, 0);
            if (!folder.equals(root)) {
                Files.deleteIfExists(folder);
            }
        }
        Files.deleteIfExists(root);
    }

    private void empty(Path folder, int depth) throws IOException {
        try {
            removeEntries(folder, depth);
        } catch (NoSuchFileException gone) {
            // Removed by another runner's sweep.
        } catch (FileSystemException closed) {
            reopen(folder, closed);
            removeEntries(folder, depth);
        }
    }

    private void removeEntries(Path folder, int depth) throws IOException {
        for (Path entry : list(folder)) {
            if (Files.isDirectory(entry, NOFOLLOW_LINKS)) {
                if (depth == MAX_DEPTH) {
                    moveToTop(entry);
                    continue;
                }
                empty(entry, depth + 1);
            }
            Files.deleteIfExists(entry);
        }
    }

    private void moveToTop(Path folder) throws IOException {
        Path moved = root.resolve(UUID.randomUUID().toString());
        try {
            Files.move(folder, moved);
        } catch (FileSystemException closed) {
            reopen(folder, closed);
            Files.move(folder, moved);
        }
        pending.push(moved);
    }

    private void reopen(Path folder, FileSystemException cause) throws IOException {
        try {
            Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwxrwx---"));
        } catch (UnsupportedOperationException noModes) {
            throw cause;
        } catch (FileSystemException notOurs) {
            reopener.reopen(folder, FileStatus.of(folder, NOFOLLOW_LINKS).uid());
        }
    }

    private static List<Path> list(Path folder) throws IOException {
        List<Path> entries = new ArrayList<>();
        try (DirectoryStream<Path> stream = Files.newDirectoryStream(folder)) {
            stream.forEach(entries::add);
        } catch (DirectoryIteratorException error) {
            throw error.getCause();
        }
        return entries;
    }
}
