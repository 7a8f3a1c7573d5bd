package dev.slotrun.app.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Tells whether progress can be redrawn in place. */
public final class Terminal {
    private Terminal() {}

    /** The JDK can only tell whether stdin and stdout both are a terminal, and stdout is often a pipe. */
    public static boolean isOnStderr() {
        try {
            String device = Files.readSymbolicLink(Path.of("/proc/self/fd/2")).toString();
            return (device.startsWith("/dev/pts/") || device.startsWith("/dev/tty"))
                    && !"dumb".equals(System.getenv("TERM"));
        } catch (IOException noProc) {
            return false;
        }
    }
}
