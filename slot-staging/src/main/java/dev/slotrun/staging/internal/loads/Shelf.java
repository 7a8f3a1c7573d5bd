package dev.slotrun.staging.internal.loads;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.Disk;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.staging.Sharing;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** The copies that no command has at present, on one file system, where no command can see them. Thread-safe. */
@TrustedPaths(OWN)
public final class Shelf {
    private static final int MAX_COPIES = 256;
    /** Their paths are in the heap. */
    private static final int MAX_ENTRIES = 200_000;
    /** Far less than any cleaner of temporary folders waits before it takes files away. */
    private static final Duration MAX_AGE = Duration.ofHours(1);

    private final long maxBytes;
    private final Deque<Kept> newestFirst = new ArrayDeque<>();
    private final AtomicLong names = new AtomicLong();
    private final Executor remover = new ThreadPoolExecutor(
            0,
            1,
            1,
            TimeUnit.SECONDS,
            new ArrayBlockingQueue<>(8),
            Thread.ofPlatform().daemon().factory(),
            new ThreadPoolExecutor.CallerRunsPolicy());
    private long bytes;
    private long entries;

    private record Kept(Object key, TreeCopy copy, long since) {
        boolean isOld() {
            return System.nanoTime() - since > MAX_AGE.toNanos();
        }
    }

    public Shelf(long maxBytes) {
        this.maxBytes = maxBytes;
    }

    public synchronized @Nullable TreeCopy take(Object key) {
        for (Iterator<Kept> all = newestFirst.iterator(); all.hasNext(); ) {
            Kept kept = all.next();
            if (kept.key().equals(key) && !kept.isOld()) {
                all.remove();
                bytes -= kept.copy().footprint;
                entries -= kept.copy().entryCount();
                return kept.copy();
            }
        }
        return null;
    }

    /** Takes a copy out of its load folder, or else removes it. The shelf never has over a quarter of the free space. */
    public void put(Object key, TreeCopy copy) throws IOException {
        Path folder = copy.place().resolveSibling("shelf");
        long room = Math.min(maxBytes, Disk.under(copy.place()).free() / 4);
        boolean kept = false;
        try {
            if (copy.footprint <= room) {
                if (!Files.isDirectory(folder)) {
                    Sharing.PRIVATE.allow(Files.createDirectories(folder), Sharing.Use.PASS_THROUGH);
                }
                copy.moveTo(folder.resolve(Long.toString(names.incrementAndGet())));
                kept = true;
            }
        } finally {
            if (kept) {
                add(new Kept(key, copy, System.nanoTime()));
            } else {
                UntrustedTree.remove(copy.place(), Reopener.NONE);
            }
        }
        takeOldest(room).forEach(this::discard);
    }

    /** Frees the space now. */
    public void clear() throws IOException {
        for (TreeCopy copy : takeOldest(0)) {
            UntrustedTree.remove(copy.place(), Reopener.NONE);
        }
    }

    /** A command should not wait while another's files are removed, unless removal has fallen behind. */
    private void discard(TreeCopy copy) {
        remover.execute(() -> {
            try {
                UntrustedTree.remove(copy.place(), Reopener.NONE);
            } catch (IOException error) {
                System.getLogger("dev.slotrun").log(Level.WARNING, "cannot remove an old load: " + error);
            }
        });
    }

    private synchronized void add(Kept kept) {
        newestFirst.addFirst(kept);
        bytes += kept.copy().footprint;
        entries += kept.copy().entryCount();
    }

    private synchronized List<TreeCopy> takeOldest(long room) {
        List<TreeCopy> surplus = new ArrayList<>();
        while (!newestFirst.isEmpty()
                && (bytes > room
                        || newestFirst.size() > MAX_COPIES
                        || (entries > MAX_ENTRIES && newestFirst.size() > 1)
                        || newestFirst.getLast().isOld())) {
            surplus.add(newestFirst.removeLast().copy());
            bytes -= surplus.getLast().footprint;
            entries -= surplus.getLast().entryCount();
        }
        return surplus;
    }
}
