package dev.slotrun.temporal.internal.worker;

import dev.slotrun.Cancellation;
import dev.slotrun.Command;
import dev.slotrun.Runner;
import dev.slotrun.relay.spi.RunFolder;
import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/**
 * Lends each attempt an empty folder for its run. A run's folder always has the same path, so a path that one node
 * puts in its value still holds for the next.
 */
final class Workspaces {
    private final Runner runner;
    private final Path root;
    private final Map<String, Cancellation> holders = new HashMap<>();

    Workspaces(Runner runner, Path root) {
        this.runner = runner;
        this.root = root;
    }

    /** An attempt that still has the folder has been superseded, and is ended. */
    synchronized Lease take(String runId, Cancellation cancellation) throws IOException {
        for (Cancellation holder; (holder = holders.putIfAbsent(runId, cancellation)) != null; ) {
            holder.cancel();
            try {
                wait();
            } catch (InterruptedException error) {
                Thread.currentThread().interrupt();
                throw new InterruptedIOException("the worker is stopping");
            }
        }
        return new Lease(runId);
    }

    private synchronized void release(String runId) {
        holders.remove(runId);
        notifyAll();
    }

    final class Lease implements Closeable {
        private final String runId;

        private Lease(String runId) {
            this.runId = runId;
        }

        RunFolder folder() {
            return new RunFolder(root.resolve(runId));
        }

        void empty() throws IOException {
            runner.removeTree(folder().root());
        }

        /** A worker without root cannot read what a script made private. Only that script's slot can change that. */
        void reopen(Path nodeFolder, String user) {
            var _ = runner.run(Command.shell("chmod -R u+rX,g+rX .")
                    .user(user)
                    .workingDirectory(nodeFolder)
                    .allowWrite(nodeFolder)
                    .build());
        }

        @Override
        public void close() {
            try {
                empty();
            } catch (IOException leftOver) {
                // The attempt's result stands. The next one, or the worker's next start, removes the rest.
            } finally {
                release(runId);
            }
        }
    }
}
