package dev.slotrun.base;

import java.io.IOException;

/** The parts of a file that are no holes. */
public final class Extents {
    private static final int SEEK_DATA = 3;
    private static final int SEEK_HOLE = 4;

    private Extents() {}

    /** Sees one, from its first byte to the one after its last. */
    @FunctionalInterface
    public interface Visitor {
        void visit(long start, long end) throws IOException;
    }

    /** In order, within the first {@code length} bytes of a regular file. */
    public static void forEach(Descriptor file, long length, Visitor visitor) throws IOException {
        int number = Posix.check(Posix.LIBC.open(file.path().toString(), 0, 0), file.name());
        try {
            for (long at = Posix.LIBC.lseekLong(number, 0, SEEK_DATA); at >= 0 && at < length; ) {
                long end = Math.clamp(Posix.LIBC.lseekLong(number, at, SEEK_HOLE), at + 1, length);
                visitor.visit(at, end);
                at = Posix.LIBC.lseekLong(number, end, SEEK_DATA);
            }
        } finally {
            Posix.LIBC.close(number);
        }
    }
}
