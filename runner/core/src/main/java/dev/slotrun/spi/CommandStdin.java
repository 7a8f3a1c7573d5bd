package dev.slotrun.spi;

import dev.slotrun.Command;
import dev.slotrun.internal.Facades;
import java.io.InputStream;

/** What only the command line gives a command. */
public final class CommandStdin {
    private CommandStdin() {}

    /**
     * The command, which can then run once, reads this through a pipe. It runs cold; GraalPy's stdin stays empty. A daemon
     * thread reads a little ahead of it, and a read that fails ends its stdin.
     */
    public static void give(Command.Builder command, InputStream stdin) {
        Facades.inner(command).stdin = stdin;
    }
}
