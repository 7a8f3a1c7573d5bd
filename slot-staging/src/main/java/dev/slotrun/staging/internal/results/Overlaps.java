package dev.slotrun.staging.internal.results;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.LinuxCalls;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Notices commands that share an output folder: this runner's from a list, other runners' from a lock on it. */
public final class Overlaps {
    private static final int F_OFD_GETLK = 36;
    private static final int F_OFD_SETLK = 37;
    private static final short F_RDLCK = 0;
    private static final short F_WRLCK = 1;
    private static final short F_UNLCK = 2;

    private final List<Stay> stays = new ArrayList<>();

    /** By its path, because the folder may not exist yet. */
    synchronized Stay enter(Path folder) {
        Stay stay = new Stay(folder);
        for (Stay other : stays) {
            if (other.path.equals(folder)) {
                other.shared = true;
                stay.shared = true;
            }
        }
        stays.add(stay);
        return stay;
    }

    private static @Nullable Descriptor lock(Descriptor folder) {
        try {
            Descriptor lock = folder.forLocking();
            LinuxCalls.LIBC.fcntl(lock.number(), F_OFD_SETLK, wholeFile(F_RDLCK));
            return lock;
        } catch (IOException unreadable) {
            return null;
        }
    }

    private static byte[] wholeFile(short type) {
        return ByteBuffer.allocate(32)
                .order(ByteOrder.nativeOrder())
                .putShort(0, type)
                .array();
    }

    /** One command's time in a folder. */
    final class Stay implements AutoCloseable {
        private final Path path;
        private @Nullable Descriptor lock;
        private volatile boolean shared;

        private Stay(Path path) {
            this.path = path;
        }

        /** Lets other runners know, once the folder exists. */
        void announceIn(Descriptor folder) {
            if (lock == null) {
                lock = lock(folder);
                wasShared();
            }
        }

        boolean wasShared() {
            byte[] found = wholeFile(F_WRLCK);
            if (lock != null
                    && LinuxCalls.LIBC.fcntl(lock.number(), F_OFD_GETLK, found) == 0
                    && !Arrays.equals(found, wholeFile(F_UNLCK))) {
                shared = true;
            }
            return shared;
        }

        @Override
        public void close() {
            synchronized (Overlaps.this) {
                stays.remove(this);
            }
            if (lock != null) {
                lock.close();
            }
        }
    }
}
