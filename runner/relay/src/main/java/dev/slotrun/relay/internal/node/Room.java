package dev.slotrun.relay.internal.node;

import dev.slotrun.Cancellation;
import dev.slotrun.base.Disk;
import dev.slotrun.spi.Pause;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;

/** Holds on to finished work while the disk is full. */
public final class Room {
    private static final Duration PAUSE = Duration.ofMillis(500);

    private Room() {}

    /** A write that may be repeated. */
    @FunctionalInterface
    public interface Write {
        void run() throws IOException;
    }

    /** Repeats a write for as long as it fails on a full disk, unless it is cancelled. */
    public static void await(Path folder, Cancellation cancellation, Write write) throws IOException {
        for (boolean wasFull = true; ; ) {
            try {
                write.run();
                return;
            } catch (IOException error) {
                // Room may have been made between the failure and this look, so one more try is free.
                boolean full = Disk.isFull(folder);
                if ((!full && !wasFull) || (full && !Pause.sleep(PAUSE, cancellation))) {
                    throw error;
                }
                wasFull = full;
            }
        }
    }
}
