package dev.slotrun.artifacts.internal.intake;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.PlainPaths;
import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Reads a stream that may be an archive, once: for a put, and for a stored file that a step wants unpacked. */
@TrustedPaths(OWN)
final class ArchiveReader {
    static final String KINDS = "zip, tar, tar.gz, tar.bz2 or tar.xz";

    /** What a zip's own headers may add to its files, for each entry. */
    private static final long ZIP_OVERHEAD = 1024;

    final Packing packing;

    private final BufferedInputStream in;
    private final Intake intake;
    private final Bounds limits;

    /** Its message is a sentence about the archive, with a remedy. */
    static final class Unreadable extends Exception {
        private static final long serialVersionUID = 1L;

        Unreadable(String problem, @Nullable Throwable cause) {
            super(problem, cause);
        }
    }

    /** The source stays open. */
    ArchiveReader(InputStream source, Intake intake, Bounds limits) throws IOException {
        this.in = new BufferedInputStream(source, 1 << 16);
        this.intake = intake;
        this.limits = limits;
        packing = Packing.of(in);
    }

    /** Hands over the members of an archive. */
    void read(Members members) throws IOException, Unreadable {
        if (!packing.isReadable()) {
            throw new Unreadable(
                    "it is packed with %s, which Slotrun does not read; pack it as a %s"
                            .formatted(packing.label, KINDS),
                    null);
        }
        read(packing == Packing.ZIP ? spool() : null, members, false);
    }

    /** As {@link #read}, but what is no archive is one member of this name. So is a zip that is a document. */
    void readOrKeep(String name, Members members) throws IOException, Unreadable {
        if (packing == Packing.NONE) {
            keep(name, members);
        } else if (packing != Packing.ZIP) {
            read(members);
        } else {
            Path zip = spool();
            if (!read(zip, members, true)) {
                try (InputStream content = Files.newInputStream(zip)) {
                    members.addFile(name, content, Files.size(zip), false);
                }
            }
        }
    }

    /** Hands over the stream itself, however it is packed. */
    void keep(String name, Members members) throws Unreadable {
        try {
            members.addFile(name, in, 0, false);
        } catch (IOException error) {
            throw new Unreadable("it did not arrive whole (%s); send it again".formatted(reason(error)), error);
        }
    }

    private boolean read(@Nullable Path zip, Members members, boolean unlessDocument) throws Unreadable {
        try {
            if (zip != null) {
                return ZipReader.read(zip, members, limits, unlessDocument);
            }
            TarReader.read(packing.decompress(in), members, limits);
            return true;
        } catch (IOException | IllegalArgumentException error) {
            throw new Unreadable(
                    "it is not a whole %s (%s); pack it again".formatted(packing.label, reason(error)), error);
        }
    }

    /** The decompressors have no words for an early end. */
    static String reason(Exception error) {
        String words = error.getMessage();
        return error instanceof EOFException
                ? "it is cut short"
                : words == null ? "it is damaged" : PlainPaths.quote(words);
    }

    /** A zip's index is at its end, so it cannot be read as it arrives. */
    private Path spool() throws IOException {
        Path file = intake.newPath();
        byte[] buffer = Blob.newBuffer();
        long total = 0;
        try (OutputStream out = Files.newOutputStream(file)) {
            for (int length; (length = in.read(buffer)) >= 0; ) {
                total += length;
                intake.expect(Math.max(0, total - total / 100 - ZIP_OVERHEAD * limits.entries()));
                intake.takeRoom(length);
                out.write(buffer, 0, length);
            }
        }
        return file;
    }
}
