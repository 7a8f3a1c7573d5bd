package dev.slotrun.spi;

import dev.slotrun.Runner;
import dev.slotrun.base.Reopener;
import dev.slotrun.internal.Facades;
import java.io.IOException;
import java.nio.channels.SocketChannel;
import java.util.Map;

/** The way to a runner's launcher, for what is not a command. */
public interface LauncherLine extends Reopener {
    /** Starts the launcher if no command has yet. */
    static LauncherLine of(Runner runner) {
        return Facades.inner(runner).launcher();
    }

    LauncherInfo info();

    /** Throws unless it answers. A launcher of the runner's own that has died is replaced by the asking. */
    void ping() throws IOException;

    /** Sends one request. The caller reads the replies, and closes the channel. */
    SocketChannel request(String kind, Map<String, Object> details) throws IOException;
}
