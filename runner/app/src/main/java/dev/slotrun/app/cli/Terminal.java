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
    public static boolean isOnStderr() {
        return isTerminal(fileOf(2)) && !"dumb".equals(System.getenv("TERM"));
    }

    static boolean isTerminal(String file) {
        return file.startsWith("/dev/pts/") || file.startsWith("/dev/tty");
    }

    /** Empty if that cannot be told. */
    @TrustedPaths(LOOKS)
    static String fileOf(int descriptor) {
        try {
            return Files.readSymbolicLink(Path.of("/proc/self/fd/" + descriptor))
                    .toString();
        } catch (IOException noProc) {
            return "";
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
