package dev.slotrun.temporal.internal.worker;

import dev.slotrun.Cancellation;
import dev.slotrun.Command;
import dev.slotrun.Runner;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.spi.RunFolder;
import dev.slotrun.spi.Pause;
import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Lends attempts a folder for their run. A run's folder always has the same path, so a path that one node puts in its value
 * still holds for the next. The items of one loop share it, so the earlier nodes' files are fetched once for all of them.
 */
final class Workspaces {
    /** For the loop's next item. */
    private static final Duration LINGER = Duration.ofSeconds(2);

    private final Runner runner;
    private final Path root;
    private final Map<String, Space> spaces = new HashMap<>();

    private static final class Space {
        /** Null if it is one attempt's alone. */
        @Nullable
        String loop;

        final Map<StepId, Cancellation> holders = new HashMap<>();
        int lendings;
        boolean isLeaving;
        /** Guarded by the space itself. */
        boolean isFilled;
    }

    /** Writes the run's files into its empty folder. */
    interface Filling {
        void fill(RunFolder folder) throws IOException;
    }

    Workspaces(Runner runner, Path root) {
        this.runner = runner;
        this.root = root;
    }

    /** An attempt that is in the way has been superseded, and is ended. */
    synchronized Lease take(String runId, int pass, StepId step, Cancellation cancellation) throws IOException {
        String loop = step.isItem() ? step.node() + "." + pass : null;
        Space space = spaces.get(runId);
        while (space != null
                && (space.isLeaving || !space.holders.isEmpty())
                && !(isSharing(space, loop) && !space.holders.containsKey(step))) {
            boolean sharing = isSharing(space, loop);
            Map.copyOf(space.holders).forEach((held, holder) -> {
                if (!sharing || held.equals(step)) {
                    holder.cancel();
                }
            });
            try {
                wait();
            } catch (InterruptedException error) {
                Thread.currentThread().interrupt();
                throw new InterruptedIOException("the worker is stopping");
            }
            space = spaces.get(runId);
        }
        if (space == null || !isSharing(space, loop)) {
            space = new Space();
            space.loop = loop;
            spaces.put(runId, space);
        }
        space.holders.put(step, cancellation);
        space.lendings++;
        return new Lease(runId, step, space);
    }

    private static boolean isSharing(Space space, @Nullable String loop) {
        return !space.isLeaving && loop != null && loop.equals(space.loop);
    }

    /** Unless it has been lent again since. */
    private void remove(String runId, Space space, int lendings) {
        synchronized (this) {
            if (!space.equals(spaces.get(runId))
                    || space.lendings != lendings
                    || !space.holders.isEmpty()
                    || space.isLeaving) {
                return;
            }
            space.isLeaving = true;
        }
        try {
            removeQuietly(root.resolve(runId));
        } finally {
            synchronized (this) {
                spaces.remove(runId);
                notifyAll();
            }
        }
    }

    private void removeQuietly(Path tree) {
        try {
            runner.removeTree(tree);
        } catch (IOException leftOver) {
            // The attempt's result stands. The next one, or the worker's next start, removes the rest.
        }
    }

    final class Lease implements Closeable {
        private final String runId;
        private final StepId step;
        private final Space space;

        private Lease(String runId, StepId step, Space space) {
            this.runId = runId;
            this.step = step;
            this.space = space;
        }

        RunFolder folder() {
            return new RunFolder(root.resolve(runId));
        }

        void fillOnce(Filling filling) throws IOException {
            synchronized (space) {
                if (!space.isFilled) {
                    remove(folder().root());
                    folder().make().close();
                    filling.fill(folder());
                    space.isFilled = true;
                }
            }
        }

        void remove(Path tree) throws IOException {
            runner.removeTree(tree);
        }

        /** Lets the slot change what this process has written. */
        void letWrite(Path tree) throws IOException {
            try (Descriptor top = Descriptor.openFolder(tree)) {
                new UntrustedTree(top, Execution.LIMITS, Reopener.NONE).walk(entry -> {
                    FileStatus status = entry.status();
                    if (!status.isLink()) {
                        runner.letRead(tree.resolve(entry.path()));
                        entry.descriptor()
                                .setMode(status.isFolder() ? 02770 : (status.mode() & 0100) == 0 ? 0660 : 0770);
                    }
                    return true;
                });
            }
        }

        /** A worker without root cannot read what a script made private. Only that script's slot can change that. */
        void reopen(Path tree, String user) {
            var _ = runner.run(Command.shell("chmod -R u+rX,g+rX .")
                    .user(user)
                    .workingDirectory(tree)
                    .allowWrite(tree)
                    .build());
        }

        @Override
        public void close() {
            if (step.isItem()) {
                removeQuietly(folder().stepFolder(step));
            }
            int lendings;
            boolean isLast;
            synchronized (Workspaces.this) {
                space.holders.remove(step);
                lendings = space.lendings;
                isLast = space.holders.isEmpty();
                Workspaces.this.notifyAll();
            }
            if (!step.isItem()) {
                Workspaces.this.remove(runId, space, lendings);
            } else if (isLast) {
                Thread.startVirtualThread(() -> {
                    Pause.sleep(LINGER, new Cancellation());
                    Workspaces.this.remove(runId, space, lendings);
                });
            }
        }
    }
}
