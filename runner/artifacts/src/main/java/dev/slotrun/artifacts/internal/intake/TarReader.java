package dev.slotrun.artifacts.internal.intake;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.artifacts.internal.model.Bounds;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;
import org.apache.commons.compress.archivers.tar.TarConstants;
import org.apache.commons.io.input.ProxyInputStream;
import org.jspecify.annotations.Nullable;

/** Reads a tar stream, more strictly than the library does: it would accept one that is cut, and guess at names. */
final class TarReader extends TarArchiveInputStream {
    /** The library holds an entry's headers in memory. */
    private static final long MAX_HEADER_BYTES = 1 << 20;

    private final Metered source;
    private boolean sawEnd;
    private boolean nameIsUtf8;

    private TarReader(Metered source) {
        super(source, UTF_8.name());
        this.source = source;
    }

    static void read(InputStream in, Members tree, Bounds limits) throws IOException {
        new TarReader(new Metered(in)).readInto(tree, limits);
    }

    private void readInto(Members tree, Bounds limits) throws IOException {
        long entries = 0;
        long stated = 0;
        for (TarArchiveEntry entry; (entry = next()) != null; ) {
            limits.requireEntries(++entries);
            String name = entry.getName();
            if (!entry.isCheckSumOK()) {
                throw new IOException("a header's checksum is wrong");
            } else if (!nameIsUtf8 && name.contains("?")) {
                tree.refuse(name, "has a name that is not UTF-8; rename it");
            } else if (entry.isSymbolicLink()) {
                tree.addSymbolicLink(name, entry.getLinkName());
            } else if (entry.isLink()) {
                tree.addHardLink(name, entry.getLinkName());
            } else if (entry.isDirectory()) {
                tree.addFolderOfMode(name, entry.getMode());
            } else if (isRegular(entry)) {
                stated = limits.addBytes(stated, entry.getRealSize());
                source.allowance = Long.MAX_VALUE;
                tree.addFileOfMode(name, this, entry.getRealSize(), entry.getMode());
                // What was not wanted must not count as the next entry's header.
                if (available() > 0) {
                    transferTo(OutputStream.nullOutputStream());
                }
            } else {
                tree.refuse(name, "is a special file, such as a pipe or a device; remove it");
            }
        }
        if (!sawEnd) {
            throw new EOFException("it is cut short");
        }
        // A compressed stream proves its checksum only at its very end.
        source.allowance = 16 * MAX_HEADER_BYTES;
        source.transferTo(OutputStream.nullOutputStream());
    }

    private @Nullable TarArchiveEntry next() throws IOException {
        source.allowance = MAX_HEADER_BYTES;
        nameIsUtf8 = true;
        return getNextEntry();
    }

    @Override
    protected byte @Nullable [] readRecord() throws IOException {
        byte[] header = super.readRecord();
        if (header != null) {
            sawEnd |= isEOFRecord(header);
            nameIsUtf8 &= startsAsUtf8(header, TarConstants.NAMELEN);
        }
        return header;
    }

    @Override
    protected byte @Nullable [] getLongNameData() throws IOException {
        byte[] name = super.getLongNameData();
        nameIsUtf8 &= name == null || startsAsUtf8(name, name.length);
        return name;
    }

    /** A header may cut a long name in the middle of a character. */
    private static boolean startsAsUtf8(byte[] bytes, int length) {
        return !UTF_8.newDecoder()
                .decode(ByteBuffer.wrap(bytes, 0, length), CharBuffer.allocate(length), false)
                .isError();
    }

    private static boolean isRegular(TarArchiveEntry entry) {
        return switch (entry.getLinkFlag()) {
            case TarConstants.LF_NORMAL,
                    TarConstants.LF_OLDNORM,
                    TarConstants.LF_CONTIG,
                    TarConstants.LF_GNUTYPE_SPARSE -> true;
            default -> false;
        };
    }

    private static final class Metered extends ProxyInputStream {
        long allowance;

        Metered(InputStream in) {
            super(in);
        }

        @Override
        protected void afterRead(int count) throws IOException {
            allowance -= Math.max(0, count);
            if (allowance < 0) {
                throw new IOException("it holds too much that belongs to no file");
            }
        }

        @Override
        public long skip(long count) throws IOException {
            return Math.max(0, read(new byte[(int) Math.min(count, 8192)]));
        }

        @Override
        public boolean markSupported() {
            return false;
        }
    }
}
