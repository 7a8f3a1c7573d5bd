package dev.slotrun.relay.embedded;

import dev.slotrun.Cancellation;
import dev.slotrun.Runner;
import dev.slotrun.internal.Folders;
import dev.slotrun.relay.internal.store.ServedRuns;
import dev.slotrun.relay.internal.store.StoredRun;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Removes finished runs that are too old, and then the oldest until the rest fit. It never sees an unfinished one. */
final class Retention {
    /** However large a run is, its caller gets this long to fetch the result. */
    private static final Duration GRACE = Duration.ofMinutes(1);

    private static final int BATCH = 200;
    private static final int BLOCK_BYTES = 4096;

    private final ServedRuns runs;
    private final Runner runner;
    private final EmbeddedRuns.Settings settings;
    private final Cancellation closing;

    Retention(ServedRuns runs, Runner runner, EmbeddedRuns.Settings settings, Cancellation closing) {
        this.runs = runs;
        this.runner = runner;
        this.settings = settings;
        this.closing = closing;
    }

    void sweep() {
        Instant now = Instant.now();
        batches(() -> runs.endedBefore(now.minus(settings.keepFor()), BATCH)).forEach(runs::drop);
        batches(() -> runs.unmeasured(BATCH))
                .forEach(batch -> batch.forEach(
                        run -> runs.setSize(run, sizeOf(run.folder().root()))));
        batches(() -> oldestTaking(runs.totalSize() - settings.keepBytes(), now.minus(GRACE)))
                .forEach(runs::drop);
        runs.leftovers().stream().takeWhile(_ -> !closing.isCancelled()).forEach(this::remove);
    }

    /** Each is read once the one before has been dealt with, so the store is never held for long. */
    private Stream<List<StoredRun>> batches(Supplier<List<StoredRun>> next) {
        return Stream.generate(next).takeWhile(batch -> !batch.isEmpty() && !closing.isCancelled());
    }

    private List<StoredRun> oldestTaking(long bytes, Instant endedBefore) {
        List<StoredRun> oldest = new ArrayList<>();
        long taken = 0;
        for (StoredRun run : runs.endedBefore(endedBefore, BATCH)) {
            if (taken < bytes) {
                oldest.add(run);
                taken += run.bytes();
            }
        }
        return oldest;
    }

    private void remove(Path folder) {
        try {
            runner.removeTree(folder);
            runs.removed(folder);
        } catch (IOException error) {
            EmbeddedRuns.LOG.log(Level.WARNING, "cannot remove an old run: " + Folders.describe(error));
        }
    }

    /** In whole blocks, since most of what a small run takes is its folders. */
    private static long sizeOf(Path folder) {
        var total = new SimpleFileVisitor<Path>() {
            long blocks;

            @Override
            public FileVisitResult preVisitDirectory(Path path, BasicFileAttributes attributes) {
                return visitFile(path, attributes);
            }

            @Override
            public FileVisitResult visitFile(Path path, BasicFileAttributes attributes) {
                blocks += Math.ceilDiv(attributes.size(), BLOCK_BYTES);
                return FileVisitResult.CONTINUE;
            }

            @Override
            public FileVisitResult visitFileFailed(Path path, IOException closedOrGone) {
                return FileVisitResult.CONTINUE;
            }
        };
        try {
            Files.walkFileTree(folder, total);
        } catch (IOException error) {
            EmbeddedRuns.LOG.log(Level.WARNING, "cannot measure all of a run: " + Folders.describe(error));
        }
        return total.blocks * BLOCK_BYTES;
    }
}
