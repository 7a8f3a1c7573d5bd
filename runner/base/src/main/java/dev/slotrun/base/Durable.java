package dev.slotrun.base;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Writes that a power cut cannot undo once they have returned. No last link is followed, so a path below an open
 * {@link Descriptor} is safe even where a slot can write.
 */
public final class Durable {
    /** Begins the name of a file that is not in place yet. A kill can leave one. */
    public static final String DRAFT = ".draft-";

    private Durable() {}

    /** Makes or replaces a file, mode 0600. A crash leaves the old content or the new. */
    public static void replace(Path file, byte[] content) throws IOException {
        replace(file, out -> out.write(content));
    }

    /** As above, for content that is streamed. If that fails, the old file stays. */
    public static void replace(Path file, Content content) throws IOException {
        Path draft = file.resolveSibling(
                DRAFT + Long.toHexString(ThreadLocalRandom.current().nextLong()));
        try {
            try (FileChannel channel = create(draft)) {
                OutputStream out = new BufferedOutputStream(Channels.newOutputStream(channel)) {
                    @Override
                    public void close() throws IOException {
                        flush();
                    }
                };
                content.writeTo(out);
                out.flush();
                channel.force(true);
            }
            rename(draft, file);
        } finally {
            Files.deleteIfExists(draft);
        }
    }

    /** Puts in place a file or folder whose content is synced already. */
    public static void rename(Path from, Path to) throws IOException {
        Files.move(from, to, ATOMIC_MOVE, REPLACE_EXISTING);
        sync(Objects.requireNonNull(to.toAbsolutePath().getParent()));
    }

    /** Syncs a file's content, or a folder's list of names. This one does follow a link. */
    public static void sync(Path path) throws IOException {
        if (FileStatus.isOnUnixDisk(path)) {
            try (FileChannel channel = FileChannel.open(path)) {
                channel.force(true);
            }
        }
    }

    private static FileChannel create(Path file) throws IOException {
        return file.getFileSystem().supportedFileAttributeViews().contains("posix")
                ? FileChannel.open(
                        file,
                        Set.of(CREATE_NEW, WRITE),
                        PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")))
                : FileChannel.open(file, CREATE_NEW, WRITE);
    }

    /** Writes a file's content. It may close the stream. */
    @FunctionalInterface
    public interface Content {
        void writeTo(OutputStream out) throws IOException;
    }
}
