package dev.slotrun.app.cli;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;

import dev.slotrun.base.JsonText;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** The process's own output. */
public final class Terminal {
    private Terminal() {}

    /** The JDK can only tell whether stdin and stdout both are a terminal, and stdout is often a pipe. */
    @TrustedPaths(LOOKS)
    public static boolean isOnStderr() {
        try {
            String device = Files.readSymbolicLink(Path.of("/proc/self/fd/2")).toString();
            return (device.startsWith("/dev/pts/") || device.startsWith("/dev/tty"))
                    && !"dumb".equals(System.getenv("TERM"));
        } catch (IOException noProc) {
            return false;
        }
    }

    /** Ends the line on stdout, which keeps its errors to itself until it is asked. */
    public static void endLine(String ifLost) throws IOException {
        System.out.println();
        if (System.out.checkError()) {
            throw new IOException(ifLost);
        }
    }

    /** As one line of stdout. */
    public static void printJson(Map<String, Object> value) throws IOException {
        printJson(JsonText.write(value));
    }

    public static void printJson(byte[] json) throws IOException {
        System.out.write(json);
        endLine("cannot write to stdout; it is closed or full");
    }
}
