package dev.slotrun.staging.internal.results;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.LinuxCalls;
import dev.slotrun.base.Posix;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/**
 * Tells whether a file was written in place, through inotify. Timestamps cannot: they may tick more slowly than a step
 * runs, and {@code touch} moves them without a write.
 */
public final class WriteEvents implements AutoCloseable {
    private static final int NONBLOCK_AND_CLOEXEC = 04000 | 02000000;
    private static final int IN_MODIFY = 2;
    private static final int EVENT_BYTES = 16;

    // One instance serves every command, because closing one takes longer than a step.
    private int inotify = -1;
    private final List<Watch> watches = new ArrayList<>();

    synchronized Watch watch(Descriptor file) {
        if (inotify < 0) {
            inotify = LinuxCalls.LIBC.inotify_init1(NONBLOCK_AND_CLOEXEC);
        }
        drain();
        Watch watch =
                new Watch(LinuxCalls.LIBC.inotify_add_watch(inotify, file.path().toString(), IN_MODIFY));
        watches.add(watch);
        return watch;
    }

    @Override
    public synchronized void close() {
        if (inotify >= 0) {
            Posix.LIBC.close(inotify);
            inotify = -1;
        }
    }

    private void drain() {
        ByteBuffer events = ByteBuffer.allocate(64 * EVENT_BYTES).order(ByteOrder.nativeOrder());
        int length;
        while ((length = Posix.LIBC.read(inotify, events.array(), events.capacity())) > 0) {
            for (int at = 0; at < length; at += EVENT_BYTES) {
                for (Watch watch : watches) {
                    watch.written |= watch.id == events.getInt(at) && (events.getInt(at + 4) & IN_MODIFY) != 0;
                    watch.blind |= events.getInt(at) < 0;
                }
            }
        }
    }

    final class Watch implements AutoCloseable {
        private final int id;
        private boolean written;
        private boolean blind;

        private Watch(int id) {
            this.id = id;
            this.blind = id < 0;
        }

        /** {@code guess} is the answer if the kernel had no watch to give, or dropped events. */
        boolean sawWrite(boolean guess) {
            synchronized (WriteEvents.this) {
                drain();
                return written || (blind && guess);
            }
        }

        @Override
        public void close() {
            synchronized (WriteEvents.this) {
                watches.remove(this);
                // Two watches of one file have one id.
                if (id >= 0 && watches.stream().noneMatch(other -> other.id == id)) {
                    LinuxCalls.LIBC.inotify_rm_watch(inotify, id);
                }
            }
        }
    }
}
