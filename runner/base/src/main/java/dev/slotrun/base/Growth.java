package dev.slotrun.base;

import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.function.Supplier;

/** One addition to a store, which is refused before it takes a {@link Disk}'s reserve. For one thread. */
public final class Growth {
    /** What a file or a folder is taken to cost, however small. */
    public static final int ENTRY_BYTES = 4096;

    private static final long LOOK_EVERY_BYTES = 64 << 10;
    private static final long MANY_ENTRIES = 50_000;

    private final Path folder;
    private final Supplier<Disk> disk;
    private long added;
    private long nextLook;
    private long heldBefore = -1;

    /** The message names the cause and the remedy. */
    public static final class NoRoom extends IOException {
        private static final long serialVersionUID = 1L;

        private NoRoom(String message) {
            super(message);
        }
    }

    /** {@code folder} has all that the owner holds in this store, and gets the addition. It need not exist yet. */
    public Growth(Path folder) {
        this(folder, () -> Disk.under(folder));
    }

    Growth(Path folder, Supplier<Disk> disk) {
        this.folder = folder;
        this.disk = disk;
    }

    /** Refuses now what {@link #add} would refuse later. */
    public void expect(long bytes) throws NoRoom {
        Disk now = disk.get();
        if (!now.mayStore(bytes, () -> held(now.little()))) {
            throw new NoRoom(now.nearlyFull(folder));
        }
    }

    /** Call it before the bytes are written. */
    public void add(long bytes) throws NoRoom {
        if (added + bytes >= nextLook) {
            expect(bytes);
            nextLook = added + bytes + LOOK_EVERY_BYTES;
        }
        added += bytes;
    }

    /** Adds whatever is written. */
    public OutputStream watch(OutputStream file) {
        return new FilterOutputStream(file) {
            @Override
            public void write(int one) throws IOException {
                add(1);
                out.write(one);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                add(length);
                out.write(bytes, offset, length);
            }
        };
    }

    private long held(long little) {
        if (heldBefore < 0) {
            heldBefore = Math.max(0, measure(little) - added);
        }
        return heldBefore + added;
    }

    /** Goes no deeper once the answer is "much", which is also the answer for what cannot be measured. */
    private long measure(long little) {
        long[] total = {0};
        try (Descriptor top = Descriptor.open(folder.toRealPath())) {
            var limits = UntrustedTree.Limits.of(MANY_ENTRIES, 0);
            new UntrustedTree(top, limits, Reopener.NONE).walk(entry -> {
                total[0] += entry.status().allocated();
                return total[0] <= little;
            });
            return total[0];
        } catch (NoSuchFileException _) {
            return 0;
        } catch (IOException _) {
            return little + 1;
        }
    }
}
