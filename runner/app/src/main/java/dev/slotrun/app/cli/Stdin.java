package dev.slotrun.app.cli;

import dev.slotrun.base.LinuxCalls;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;

/** This process's stdin, for a script. The script gets a pipe and never the terminal, into which it could type. */
final class Stdin extends FilterInputStream {
    private static final Duration PAUSE = Duration.ofMillis(50);
    private static final short POLLIN = 1;

    private final boolean isTerminal;

    private Stdin(boolean isTerminal) {
        super(System.in);
        this.isTerminal = isTerminal;
    }

    /** Nothing if it is empty for sure. */
    static Optional<InputStream> ifAny() {
        String file = Terminal.fileOf(0);
        return file.equals("/dev/null") ? Optional.empty() : Optional.of(new Stdin(Terminal.isTerminal(file)));
    }

    @Override
    public int read(byte[] buffer, int offset, int length) {
        while (true) {
            if (isTerminal) {
                awaitUnclaimedKeys();
            }
            try {
                return in.read(buffer, offset, length);
            } catch (IOException error) {
                if (!isTerminal) {
                    System.err.println(
                            "slotrun: cannot read stdin (%s), so the script's ends here; check what it comes from"
                                    .formatted(error.getMessage()));
                    return -1;
                }
                // A terminal refuses a job in the background, until `fg`. The start script keeps that from stopping it.
            }
        }
    }

    /** A read that waited would take turns with `| less` or `| sudo tee`, and hand the script their keys. */
    private static void awaitUnclaimedKeys() {
        do {
            var _ = hasKeys(-1);
            LockSupport.parkNanos(PAUSE.toNanos());
        } while (!hasKeys(0));
    }

    /** Unlike {@link #available}, it sees Ctrl-D and a hang-up. */
    private static boolean hasKeys(int millis) {
        var watched = ByteBuffer.allocate(8).order(ByteOrder.nativeOrder());
        return LinuxCalls.LIBC.poll(watched.putInt(0).putShort(POLLIN).array(), 1, millis) > 0;
    }
}
