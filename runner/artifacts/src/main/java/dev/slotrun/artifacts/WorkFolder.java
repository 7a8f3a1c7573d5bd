package dev.slotrun.artifacts;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.slotrun.artifacts.Storage.Reclaimed;
import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HexFormat;
import java.util.concurrent.ThreadLocalRandom;

/** The temporary files of one operation. A lock beside the folder tells it from one that a killed process left. */
final class WorkFolder implements Closeable {
    /** Merely opening and closing one of this process's own lock files would release it. */
    private static final String THIS_PROCESS = randomHex() + "-";

    private static final String LOCK = ".lock";

    private final Path folder;
    private final FileChannel lock;
    private int paths;

    private WorkFolder(Path folder, FileChannel lock) {
        this.folder = folder;
        this.lock = lock;
    }

    static WorkFolder create(Path parent) throws IOException {
        createPrivate(parent);
        sweep(parent);
        while (true) {
            Path folder = parent.resolve(THIS_PROCESS + randomHex());
            FileChannel lock = FileChannel.open(lockOf(folder), CREATE_NEW, WRITE);
            try {
                lock.lock();
                if (Files.exists(lockOf(folder))) { // else a sweep took it before it was locked
                    return new WorkFolder(Files.createDirectory(folder), lock);
                }
            } catch (IOException failure) {
                lock.close();
                Files.deleteIfExists(lockOf(folder));
                throw failure;
            }
            lock.close();
        }
    }

    /** Removes the folders of processes that are dead. */
    static synchronized Reclaimed sweep(Path parent) throws IOException {
        Remover remover = new Remover();
        if (!Files.isDirectory(parent)) {
            return new Reclaimed(0, 0);
        }
        try (DirectoryStream<Path> locks = Files.newDirectoryStream(parent, "*" + LOCK)) {
            for (Path lockFile : locks) {
                String name = lockFile.getFileName().toString();
                if (name.startsWith(THIS_PROCESS)) {
                    continue;
                }
                try (FileChannel lock = FileChannel.open(lockFile, WRITE)) {
                    if (lock.tryLock() != null) {
                        remover.remove(parent.resolve(name.substring(0, name.length() - LOCK.length())));
                        Files.deleteIfExists(lockFile);
                    }
                } catch (NoSuchFileException _) {
                    // Its owner has just finished.
                }
            }
        }
        return new Reclaimed(remover.files, remover.bytes);
    }

    /** Makes a folder and its missing parents, for the owner alone. */
    static void createPrivate(Path folder) throws IOException {
        if (!Files.isDirectory(folder)) {
            Files.createDirectories(
                    folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        }
    }

    /** Removes a file or a tree, if it is there, following no link. */
    static void remove(Path tree) throws IOException {
        new Remover().remove(tree);
    }

    /** A path in the folder that is not in use. */
    Path newPath() {
        return folder.resolve(Integer.toString(paths++));
    }

    @Override
    public void close() throws IOException {
        try (lock) {
            remove(folder);
            Files.deleteIfExists(lockOf(folder));
        }
    }

    private static Path lockOf(Path folder) {
        return folder.resolveSibling(folder.getFileName() + LOCK);
    }

    private static String randomHex() {
        return HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong() ^ System.currentTimeMillis());
    }

    private static final class Remover extends SimpleFileVisitor<Path> {
        long files;
        long bytes;

        void remove(Path tree) throws IOException {
            if (Files.exists(tree)) {
                Files.walkFileTree(tree, this);
            }
        }

        @Override
        public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) throws IOException {
            Files.delete(file);
            files++;
            bytes += attributes.size();
            return FileVisitResult.CONTINUE;
        }

        @Override
        public FileVisitResult postVisitDirectory(Path directory, IOException failure) throws IOException {
            Files.delete(directory);
            return FileVisitResult.CONTINUE;
        }
    }
}
