package dev.slotrun.artifacts;

import static java.nio.file.StandardOpenOption.CREATE_NEW;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.apache.commons.io.output.ProxyOutputStream;

/** Holds the content of a put outside the store until all of it has arrived and been accepted. */
final class Intake implements Closeable {
    private final WorkFolder work;
    private final ArtifactLimits limits;
    private final Progress progress;
    private final Map<String, Path> files = new HashMap<>();
    private final byte[] buffer = Blob.newBuffer();
    private long bytes;

    Intake(Storage storage, ArtifactLimits limits, Progress progress) throws IOException {
        this.work = WorkFolder.create(storage.workFolder());
        this.limits = limits;
        this.progress = progress;
    }

    /** Refuses a file by its stated size, before any of it is read. */
    void expect(long size) {
        var _ = limits.addBytes(bytes, size);
    }

    Blob add(InputStream content, boolean executable) throws IOException {
        Path file = work.newPath();
        Blob blob;
        try (OutputStream out = create(file)) {
            blob = Blob.copy(content, out, executable, buffer, length -> {
                bytes = limits.addBytes(bytes, length);
                progress.advance(length);
            });
        }
        if (files.putIfAbsent(blob.sha256(), file) != null) {
            Files.delete(file);
        }
        return blob;
    }

    Path fileOf(Blob blob) {
        return Objects.requireNonNull(files.get(blob.sha256()));
    }

    Map<String, Path> filesOf(Collection<Blob> blobs) {
        Map<String, Path> wanted = new HashMap<>();
        blobs.forEach(blob -> wanted.put(blob.sha256(), fileOf(blob)));
        return wanted;
    }

    Path newPath() {
        return work.newPath();
    }

    @Override
    public void close() throws IOException {
        work.close();
    }

    private static OutputStream create(Path file) throws WriteFailure {
        try {
            return new ProxyOutputStream(Files.newOutputStream(file, CREATE_NEW)) {
                @Override
                protected void handleIOException(IOException failure) throws WriteFailure {
                    throw new WriteFailure(failure);
                }
            };
        } catch (IOException failure) {
            throw new WriteFailure(failure);
        }
    }

    /** Our disk failed, which must not be blamed on what was being read. */
    static final class WriteFailure extends IOException {
        private static final long serialVersionUID = 1L;

        WriteFailure(IOException cause) {
            super(ArtifactException.describe(cause), cause);
        }
    }
}
