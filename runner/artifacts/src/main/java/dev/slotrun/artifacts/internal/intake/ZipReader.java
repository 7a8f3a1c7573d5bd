package dev.slotrun.artifacts.internal.intake;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.base.Tab;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.SeekableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import org.apache.commons.compress.archivers.zip.UnixStat;
import org.apache.commons.compress.archivers.zip.ZipArchiveEntry;
import org.apache.commons.compress.archivers.zip.ZipFile;
import org.apache.commons.io.channels.FilterSeekableByteChannel;

/** Reads a zip file through its index, which alone has the modes and the links. */
final class ZipReader {
    private static final int MAX_LINK_BYTES = 4096;
    private static final int REGULAR_OR_UNKNOWN = 0;

    // The "end of central directory" records of PKWARE's APPNOTE.TXT. A comment of up to 64 KiB may follow them.
    private static final int END_SIGNATURE = 0x06054b50;
    private static final int END_BYTES = 22;
    private static final int END_COUNT_AT = 10;
    private static final int SEE_END64 = 0xffff;
    private static final int END64_SIGNATURE = 0x06064b50;
    private static final int END64_AND_LOCATOR_BYTES = 56 + 20;
    private static final int END64_COUNT_AT = 32;
    private static final int LONGEST_TAIL_BYTES = END64_AND_LOCATOR_BYTES + END_BYTES + 0xffff;

    private ZipReader() {}

    /** Answers false, with nothing read, for a document if {@code unlessDocument}. */
    @TrustedPaths(OWN)
    static boolean read(Path file, Members tree, Bounds limits, boolean unlessDocument) throws IOException {
        limits.requireEntries(statedEntries(file));
        try (Metered channel = new Metered(Files.newByteChannel(file), limits);
                ZipFile zip = ZipFile.builder().setSeekableByteChannel(channel).get()) {
            channel.readingIndex = false;
            List<ZipArchiveEntry> entries = Collections.list(zip.getEntriesInPhysicalOrder());
            if (unlessDocument && isDocument(zip, entries)) {
                return false;
            }
            limits.requireFiles(entries.stream()
                    .filter(entry -> !entry.isDirectory() && !entry.isUnixSymlink())
                    .filter(entry -> ArchiveTree.isCounted(entry.getName()))
                    .count());
            long stated = 0;
            for (ZipArchiveEntry entry : entries) {
                stated = limits.addBytes(stated, entry.getSize());
            }
            for (ZipArchiveEntry entry : entries) {
                add(zip, entry, tree);
            }
            return true;
        }
    }

    /** Office's formats, and then OpenDocument and EPUB, by the members that their standards prescribe. */
    private static boolean isDocument(ZipFile zip, List<ZipArchiveEntry> entries) {
        return (zip.getEntry("[Content_Types].xml") != null && zip.getEntry("_rels/.rels") != null)
                || (zip.getEntry("mimetype") != null
                        && entries.stream().anyMatch(entry -> entry.getName().startsWith("META-INF/")));
    }

    /**
     * What the records at the end say, or 0 if they are not in their usual places. It may be a lie, so it only spares
     * reading an index that would be refused.
     */
    @TrustedPaths(OWN)
    private static long statedEntries(Path file) throws IOException {
        ByteBuffer tail;
        try (InputStream in = Files.newInputStream(file)) {
            in.skipNBytes(Math.max(0, Files.size(file) - LONGEST_TAIL_BYTES));
            tail = ByteBuffer.wrap(in.readAllBytes()).order(ByteOrder.LITTLE_ENDIAN);
        }
        for (int end = tail.limit() - END_BYTES; end >= 0; end--) {
            if (tail.getInt(end) == END_SIGNATURE) {
                int end64 = end - END64_AND_LOCATOR_BYTES;
                if (end64 >= 0 && tail.getInt(end64) == END64_SIGNATURE) {
                    return tail.getLong(end64 + END64_COUNT_AT);
                }
                int count = Short.toUnsignedInt(tail.getShort(end + END_COUNT_AT));
                return count == SEE_END64 ? 0 : count;
            }
        }
        return 0;
    }

    private static void add(ZipFile zip, ZipArchiveEntry entry, Members tree) throws IOException {
        // The library's own name has a / for each backslash, and a ? for each byte that is not UTF-8.
        boolean named = entry.getNameSource() == ZipArchiveEntry.NameSource.UNICODE_EXTRA_FIELD;
        String given = named ? entry.getName() : new String(entry.getRawName(), UTF_8);
        // Windows PowerShell joins names with backslashes. Only on Unix can one be a part of a name.
        String name = entry.getPlatform() == ZipArchiveEntry.PLATFORM_UNIX ? given : given.replace('\\', '/');
        int type = entry.getUnixMode() & UnixStat.FILE_TYPE_FLAG;
        if (!named && !Arrays.equals(given.getBytes(UTF_8), entry.getRawName())) {
            tree.refuse(name, "has a name that is not UTF-8; pack it with a tool that writes UTF-8, or as a tar");
        } else if (name.endsWith("/")) {
            tree.addFolder(name);
        } else if (!isStoredOrDeflated(entry) || !zip.canReadEntryData(entry)) {
            tree.refuse(name, "is encrypted or uses an unusual compression; pack it as a plain zip");
        } else if (entry.isUnixSymlink()) {
            try (InputStream target = zip.getInputStream(entry)) {
                tree.addSymbolicLink(name, new String(target.readNBytes(MAX_LINK_BYTES), UTF_8));
            }
        } else if (type == REGULAR_OR_UNKNOWN || type == UnixStat.FILE_FLAG) {
            try (var content = new CheckedInputStream(zip.getInputStream(entry), new CRC32())) {
                tree.addFile(name, content, entry.getSize(), (entry.getUnixMode() & 0100) != 0);
                if (content.getChecksum().getValue() != entry.getCrc()) {
                    tree.refuse(name, "does not match its checksum; pack it again");
                }
            }
        } else {
            tree.refuse(name, "is a special file, such as a pipe or a device; remove it");
        }
    }

    private static boolean isStoredOrDeflated(ZipArchiveEntry entry) {
        int deflate64 = 9; // what Windows uses for large files
        return List.of(ZipArchiveEntry.STORED, ZipArchiveEntry.DEFLATED, deflate64)
                .contains(entry.getMethod());
    }

    /** The library holds the whole index in memory before it can be counted, so it is counted as it is read. */
    private static final class Metered extends FilterSeekableByteChannel<SeekableByteChannel> {
        private static final int ENTRY_SIGNATURE = 0x504b0102;
        private static final int BYTES_AN_ENTRY = 512;
        private static final int HEAP_AN_ENTRY = 512;
        /** The search for the index reads up to 64 KiB of comment, four bytes at each offset. */
        private static final int SEARCH_BYTES = 1 << 19;

        private final Bounds limits;
        private long entries;
        private long bytes = -SEARCH_BYTES;
        boolean readingIndex = true;

        Metered(SeekableByteChannel file, Bounds limits) {
            super(file);
            this.limits = limits;
        }

        @Override
        public int read(ByteBuffer into) throws IOException {
            int count = super.read(into);
            if (readingIndex && count > 0) {
                bytes += count;
                if (count == Integer.BYTES && into.duplicate().getInt(into.position() - count) == ENTRY_SIGNATURE) {
                    entries++;
                    Tab.add(HEAP_AN_ENTRY);
                }
                Tab.add(3L * count);
                limits.requireEntries(Math.max(entries, bytes / BYTES_AN_ENTRY));
            }
            return count;
        }
    }
}
