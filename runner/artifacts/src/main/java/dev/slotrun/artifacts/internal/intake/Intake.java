package dev.slotrun.artifacts.internal.intake;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.artifacts.internal.store.Holdings;
import dev.slotrun.artifacts.internal.store.WorkFolder;
import dev.slotrun.base.Growth;
import dev.slotrun.base.TrustedPaths;
import java.io.ByteArrayInputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.SequenceInputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongConsumer;
import org.apache.commons.io.input.CloseShieldInputStream;
import org.apache.commons.io.output.ProxyOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * Holds the content of a put outside the store until all of it has arrived and been accepted. Small files wait in one
 * pack, because making a file is what takes time, and a put of too many is refused before any is needed.
 */
@TrustedPaths(OWN)
public final class Intake implements Closeable {
    private static final int SMALL_BYTES = 16 << 10;

    /** About what each file adds to its version's document. */
    private static final int DOCUMENT_BYTES = 512;

    private final WorkFolder work;
    private final Growth growth;
    private final Bounds limits;
    private final LongConsumer quota;
    private final Progress progress;
    private final Map<String, Path> files = new HashMap<>();
    private final byte[] buffer = Blob.newBuffer();
    private final byte[] head = new byte[SMALL_BYTES];
    private final Map<String, Long> packedAt = new HashMap<>();
    private @Nullable FileChannel pack;
    private long packedBytes;
    private long bytes;

    public Intake(Holdings holdings, Bounds limits, Progress progress) throws IOException {
        this(holdings, limits, progress, _ -> {});
    }

    /** {@code quota} hears how many bytes the files have come to, and may refuse them. */
    public Intake(Holdings holdings, Bounds limits, Progress progress, LongConsumer quota) throws IOException {
        this.quota = quota;
        this.growth = new Growth(holdings.localFolder);
        takeRoom(Growth.ENTRY_BYTES);
        this.work = WorkFolder.create(holdings.workFolder);
        this.limits = limits;
        this.progress = progress;
    }

    /** Refuses a file by its stated size, before any of it is read. */
    public void expect(long size) {
        quota.accept(limits.addBytes(bytes, size));
        if (size >= SMALL_BYTES) {
            requireRoom(growth, size);
        }
    }

    public static void requireRoom(Growth growth, long size) {
        try {
            growth.expect(size);
        } catch (Growth.NoRoom refusal) {
            throw Refusals.noRoom(refusal);
        }
    }

    /** Call it before writing to a {@link #newPath}. */
    void takeRoom(long size) {
        try {
            growth.add(size);
        } catch (Growth.NoRoom refusal) {
            throw Refusals.noRoom(refusal);
        }
    }

    public Blob add(InputStream content, boolean executable) throws IOException {
        takeRoom(DOCUMENT_BYTES);
        int length = content.readNBytes(head, 0, head.length);
        InputStream start = new ByteArrayInputStream(head, 0, length);
        if (length < head.length) {
            Blob blob = Blob.copy(start, OutputStream.nullOutputStream(), executable, buffer, this::count);
            if (packedAt.putIfAbsent(blob.sha256(), packedBytes) == null) {
                append(ByteBuffer.wrap(head, 0, length));
            }
            return blob;
        }
        Path file = work.newPath();
        Blob blob;
        try (OutputStream out = create(file)) {
            InputStream whole = new SequenceInputStream(start, CloseShieldInputStream.wrap(content));
            blob = Blob.copy(whole, out, executable, buffer, this::count);
        }
        if (files.putIfAbsent(blob.sha256(), file) != null) {
            Files.delete(file);
        }
        return blob;
    }

    Path fileOf(Blob blob) throws IOException {
        Path file = files.get(blob.sha256());
        if (file == null) {
            takeRoom(Growth.ENTRY_BYTES + blob.size());
            long at = Objects.requireNonNull(packedAt.get(blob.sha256()));
            InputStream packed =
                    Channels.newInputStream(Objects.requireNonNull(pack).position(at));
            file = Files.write(work.newPath(), packed.readNBytes((int) blob.size()), CREATE_NEW);
            files.put(blob.sha256(), file);
        }
        return file;
    }

    public Map<String, Path> filesOf(Collection<Blob> blobs) throws IOException {
        Map<String, Path> wanted = new HashMap<>();
        for (Blob blob : blobs) {
            wanted.put(blob.sha256(), fileOf(blob));
        }
        return wanted;
    }

    Path newPath() {
        return work.newPath();
    }

    @Override
    public void close() throws IOException {
        try (work) {
            if (pack != null) {
                pack.close();
            }
        }
    }

    private void count(long length) {
        bytes = limits.addBytes(bytes, length);
        quota.accept(bytes);
        takeRoom(length);
        progress.advance(length);
    }

    private void append(ByteBuffer content) {
        try {
            if (pack == null) {
                pack = FileChannel.open(work.newPath(), CREATE_NEW, READ, WRITE);
            }
            while (content.hasRemaining()) {
                packedBytes += pack.write(content, packedBytes);
            }
        } catch (IOException failure) {
            throw writeFailed(failure);
        }
    }

    private static OutputStream create(Path file) {
        try {
            return new ProxyOutputStream(Files.newOutputStream(file, CREATE_NEW)) {
                @Override
                protected void handleIOException(IOException failure) {
                    throw writeFailed(failure);
                }
            };
        } catch (IOException failure) {
            throw writeFailed(failure);
        }
    }

    /** Unchecked, so that our disk's failure is not blamed on what was being read. */
    private static ArtifactException writeFailed(IOException failure) {
        return Refusals.io("store the artifact", failure);
    }
}
