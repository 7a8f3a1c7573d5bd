package dev.slotrun.base;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** {@code statx}, at a third of what the JDK's "unix" attributes cost. Its layout is the same on every architecture. */
final class Statx {
    private static final int NOFOLLOW = 0x100;
    private static final int NO_AUTOMOUNT = 0x800;
    private static final int EMPTY_PATH = 0x1000;
    private static final int BASIC_STATS = 0x7ff;

    private static volatile boolean ready;

    private Statx() {}

    /** Call once native calls are loaded. Before glibc 2.28 there is no such function, and the JDK serves instead. */
    static void probe() {
        try {
            ready = of(Descriptor.AT_FDCWD, "/") != null;
        } catch (LinkageError missing) {
            ready = false;
        }
    }

    /** Whether it works, and costs no start-up. */
    static boolean isReady() {
        return ready;
    }

    /** Follows no last link. An empty name means the descriptor itself. Null, with errno set, if the call failed. */
    static @Nullable FileStatus of(int descriptor, String name) {
        byte[] bytes = new byte[256];
        if (LinuxCalls.LIBC.statx(descriptor, name, NOFOLLOW | NO_AUTOMOUNT | EMPTY_PATH, BASIC_STATS, bytes) != 0) {
            return null;
        }
        ByteBuffer found = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
        return new FileStatus(
                new FileStatus.Inode(device(found.getInt(136), found.getInt(140)), found.getLong(32)),
                Short.toUnsignedInt(found.getShort(28)),
                found.getInt(20),
                found.getInt(24),
                found.getLong(40),
                TimeUnit.SECONDS.toNanos(found.getLong(112)) + found.getInt(120),
                found.getLong(48) * 512);
    }

    /** As libc's {@code makedev}. */
    private static long device(long major, long minor) {
        return (major & ~0xfffL) << 32 | (minor & ~0xffL) << 12 | (major & 0xfff) << 8 | (minor & 0xff);
    }
}
