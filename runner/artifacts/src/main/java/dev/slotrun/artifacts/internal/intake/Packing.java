package dev.slotrun.artifacts.internal.intake;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.slotrun.base.Tab;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.regex.Pattern;
import java.util.zip.GZIPInputStream;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;
import org.apache.commons.compress.archivers.tar.TarConstants;
import org.apache.commons.compress.archivers.tar.TarUtils;
import org.apache.commons.compress.compressors.bzip2.BZip2CompressorInputStream;
import org.apache.commons.io.input.BoundedInputStream;
import org.tukaani.xz.ArrayCache;
import org.tukaani.xz.XZInputStream;

/** How a file is packed, as its first bytes tell. */
enum Packing {
    ZIP("zip", "PK(\3\4|\5\6|\7\10)"),
    TAR_GZ("tar.gz", "\37\213\10"),
    TAR_BZ2("tar.bz2", "BZh[1-9]1AY&SY"),
    TAR_XZ("tar.xz", "\3757zXZ\0"),
    ZSTD("zstd", "\\(\265/\375"),
    SEVEN_ZIP("7z", "7z\274\257'\34"),
    RAR("rar", "Rar!\32\7"),
    TAR("tar", "(?!)"),
    NONE("file", "(?!)");

    private static final int HEADER_BYTES = TarConstants.DEFAULT_RCDSIZE;
    /** bzip2 gives nothing until it has read a block, of up to 900 kB. */
    private static final int MOST_READ_AHEAD = 1 << 20;

    private static final int BZIP2_HEAP = 5 << 20;
    /** What {@code xz -9} needs. */
    private static final int MOST_XZ_KIB = 65 << 10;

    final String label;

    @SuppressWarnings("ImmutableEnumChecker") // a Pattern is immutable
    private final Pattern magic;

    Packing(String label, String magic) {
        this.label = label;
        this.magic = Pattern.compile(magic);
    }

    /** Leaves the stream at its start. A compressed file that holds no tar, such as a csv.gz, is {@link #NONE}. */
    static Packing of(BufferedInputStream in) throws IOException {
        in.mark(MOST_READ_AHEAD);
        byte[] head = in.readNBytes(HEADER_BYTES);
        in.reset();
        boolean isTar = isTar(in);
        in.reset();
        String start = new String(head, ISO_8859_1);
        Packing packing = Arrays.stream(values())
                .filter(each -> each.magic.matcher(start).lookingAt())
                .findFirst()
                .orElse(isTar ? TAR : NONE);
        boolean compressed = packing == TAR_GZ || packing == TAR_BZ2 || packing == TAR_XZ;
        return compressed && !Tab.briefly(() -> packing.mayHoldTar(in)) ? NONE : packing;
    }

    boolean isReadable() {
        return this != ZSTD && this != SEVEN_ZIP && this != RAR;
    }

    InputStream decompress(InputStream in) throws IOException {
        return switch (this) {
            case TAR_GZ -> new GZIPInputStream(in, 1 << 16);
            case TAR_BZ2 -> {
                Tab.add(BZIP2_HEAP);
                yield new BZip2CompressorInputStream(in, true);
            }
            case TAR_XZ -> new XZInputStream(in, MOST_XZ_KIB, new ChargedArrays());
            default -> in;
        };
    }

    private boolean mayHoldTar(InputStream in) throws IOException {
        InputStream ahead = BoundedInputStream.builder()
                .setInputStream(in)
                .setMaxCount(MOST_READ_AHEAD)
                .setPropagateClose(false)
                .get();
        try (InputStream plain = decompress(ahead)) {
            return isTar(plain);
        } catch (IOException damaged) {
            // Reading it as an archive will say what is wrong.
            return true;
        } finally {
            in.reset();
        }
    }

    /** The oldest headers have only their checksum to show, and an empty tar only one block of zeros. */
    private static boolean isTar(InputStream in) throws IOException {
        byte[] head = in.readNBytes(HEADER_BYTES);
        if (Arrays.equals(head, new byte[HEADER_BYTES])) {
            // A disk image starts so too, but goes on.
            byte[] rest = in.readNBytes(TarConstants.DEFAULT_BLKSIZE);
            return rest.length < TarConstants.DEFAULT_BLKSIZE && Arrays.equals(rest, new byte[rest.length]);
        }
        try {
            return TarArchiveInputStream.matches(head, head.length)
                    || (head.length == HEADER_BYTES && TarUtils.verifyCheckSum(head));
        } catch (IllegalArgumentException noChecksum) {
            return false;
        }
    }

    /** Only the stream knows how large a dictionary it needs. */
    private static final class ChargedArrays extends ArrayCache {
        @Override
        public byte[] getByteArray(int size, boolean fillWithZeros) {
            Tab.add(size);
            return new byte[size];
        }

        @Override
        public void putArray(byte[] array) {
            Tab.subtract(array.length);
        }
    }
}
