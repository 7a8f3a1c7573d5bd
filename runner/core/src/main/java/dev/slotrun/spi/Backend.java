package dev.slotrun.spi;

import dev.slotrun.Cancellation;
import dev.slotrun.Limits;
import dev.slotrun.LogListener;
import dev.slotrun.base.Reopener;
import dev.slotrun.staging.Remains;
import dev.slotrun.staging.RunArea;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** What runs a staged request: the launcher's workers, or an interpreter in this JVM. Thread-safe. */
public interface Backend extends Reopener, AutoCloseable {

    /** Where commands are staged. It may lie on any file system. */
    RunArea area();

    /** Returns once nothing of the command runs any more. */
    Ended run(SlotRequest request, Limits limits, Duration timeout, LogListener logs, Cancellation cancellation);

    /**
     * Closes what a command has left open, and gets ready for one more.
     * Called when the command is done, so that the two do not compete.
     */
    void finished(Remains remains);

    @Override
    void close() throws IOException;

    /** Makes the backend of the graalpy engine. Found through {@link java.util.ServiceLoader}. */
    interface Provider {
        /**
         * Returns at once, while the interpreter loads.
         *
         * @param info whom steps act as
         * @param privatePaths what no step may reach, whether or not it exists yet
         */
        Backend open(LauncherInfo info, List<Path> privatePaths) throws IOException;
    }
}
