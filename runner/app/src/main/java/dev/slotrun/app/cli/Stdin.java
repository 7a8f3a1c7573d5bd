package dev.slotrun.app.cli;

import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;

/** This process's stdin, for a script. The script gets a pipe and never the terminal, into which it could type. */
final class Stdin extends FilterInputStream {
    private static final Duration PAUSE = Duration.ofMillis(100);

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
                LockSupport.parkNanos(PAUSE.toNanos());
            }
        }
    }
}
