package dev.slotrun.artifacts.internal.intake;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Numbering;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.FileTree;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.function.LongConsumer;
import org.apache.commons.compress.utils.BoundedArchiveInputStream;

/** Many files' content in one open file. That stays readable once its name is gone, and no kill can then leave it. */
final class Pack implements AutoCloseable {
    private final FileChannel channel;
    private final byte[] buffer = Blob.newBuffer();

    @TrustedPaths(OWN)
    Pack(Path file) throws IOException {
        channel = FileChannel.open(file, CREATE_NEW, READ, WRITE);
    }

    /** The counter hears of each piece before it is written. */
    FileTree.File add(String path, InputStream content, boolean executable, LongConsumer counter) throws IOException {
        long start = channel.position();
        Blob blob = Blob.copy(content, Channels.newOutputStream(channel), executable, buffer, counter);
        String type = Numbering.contentType(PlainPaths.name(path));
        return new Packed(channel, start, path, blob.size(), blob.sha256(), executable, type);
    }

    @Override
    public void close() {
        try {
            channel.close();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private record Packed(
            FileChannel pack, long start, String path, long size, String sha256, boolean executable, String contentType)
            implements FileTree.File {
        @Override
        public InputStream open() {
            return new BoundedArchiveInputStream(start, size) {
                @Override
                protected int read(long position, ByteBuffer into) throws IOException {
                    return pack.read(into, position);
                }
            };
        }
    }
}
