package dev.slotrun.base;

import java.io.Closeable;
import java.io.IOException;
import java.lang.ref.Cleaner;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * All that one request or node holds in memory, as one hold of a {@link Budget}. Whoever knows when the job ends opens it,
 * and whatever reads on that thread adds to it first. On a thread with no tab, as in a program that embeds us and keeps
 * what it likes, adding does nothing.
 */
public final class Tab implements AutoCloseable {
    private static final ScopedValue<Tab> CURRENT = ScopedValue.newInstance();
    private static final Duration PATIENCE = Duration.ofSeconds(30);
    private static final Duration FOR_EVER = ChronoUnit.FOREVER.getDuration();
    private static final long LARGE_BYTES = 1 << 20;

    private final Budget budget;
    private final Supplier<String> user;
    private final List<Runnable> atClose = new ArrayList<>();
    private final List<Runnable> kept = new ArrayList<>();
    private Budget.@Nullable Hold hold;
    private long bytes;
    private boolean finishing;

    /** The user is asked for at the first addition. */
    public Tab(Budget budget, Supplier<String> user) {
        this.budget = budget;
        this.user = user;
    }

    /** Runs the job with this as its thread's tab. */
    public <T extends @Nullable Object, X extends Throwable> T cover(ScopedValue.CallableOp<T, X> job) throws X {
        return ScopedValue.where(CURRENT, this).call(job);
    }

    public static boolean isOpen() {
        return CURRENT.isBound();
    }

    /**
     * Waits up to 30 seconds for room.
     *
     * @throws Budget.Exhausted if there is none
     */
    public static void add(long more) {
        if (isOpen()) {
            CURRENT.get().grow(more, CURRENT.get().finishing ? FOR_EVER : PATIENCE);
        }
    }

    /** As {@link #add}, without waiting: for a body, whose sender can try again and would hold the rest meanwhile. */
    public static void addNow(long more) {
        if (isOpen()) {
            CURRENT.get().grow(more, Duration.ZERO);
        }
    }

    /**
     * For work that is done but for reading its outcome, which must not be lost.
     * This and every later addition, up to the end of any {@link #briefly} around it, waits for as long as it takes,
     * and is refused only to an interrupted thread.
     */
    public static void addToFinish(long more) {
        if (isOpen() && more > 0) {
            Tab tab = CURRENT.get();
            tab.setFinishing(true);
            tab.grow(more, FOR_EVER);
        }
    }

    /** Gives back what was added and is no longer held. */
    public static void subtract(long fewer) {
        if (isOpen()) {
            CURRENT.get().grow(-fewer, Duration.ZERO);
        }
    }

    /** Runs work of which nothing large is kept, and gives back what it added. */
    public static <T extends @Nullable Object, X extends Throwable> T briefly(ScopedValue.CallableOp<T, X> work)
            throws X {
        if (!isOpen()) {
            return work.call();
        }
        Tab tab = CURRENT.get();
        long before = tab.bytes;
        boolean wasFinishing = tab.finishing;
        int actions = tab.atClose.size();
        try {
            return work.call();
        } finally {
            tab.runActionsAfter(actions);
            subtract(Math.max(0, tab.bytes - before));
            tab.setFinishing(wasFinishing);
        }
    }

    /** For what several jobs share: the action runs when this thread's job ends, or at once if it has no tab. */
    public static void atEnd(Runnable action) {
        if (isOpen()) {
            CURRENT.get().atClose.add(action);
        } else {
            action.run();
        }
    }

    /** Closes it when this thread's job ends or, if that has no tab, once {@code user} is garbage. */
    public static void keep(Closeable lease, Object user) {
        Runnable end = () -> {
            try {
                lease.close();
            } catch (IOException _) {
                // It ends with this process then.
            }
        };
        if (isOpen()) {
            CURRENT.get().kept.add(end);
        } else {
            Garbage.CLEANER.register(user, end);
        }
    }

    private static final class Garbage {
        static final Cleaner CLEANER = Cleaner.create();
    }

    /** Whether ending the job would free memory that matters to others, or let another job finish. */
    public boolean isLarge() {
        return bytes > (finishing ? Budget.SMALL_BYTES : LARGE_BYTES) || !atClose.isEmpty();
    }

    @Override
    public void close() {
        runActionsAfter(0);
        kept.forEach(Runnable::run);
        if (hold != null) {
            hold.close();
        }
    }

    private void setFinishing(boolean now) {
        if (finishing != now) {
            finishing = now;
            hold().setFinishing(now);
        }
    }

    private void runActionsAfter(int first) {
        while (atClose.size() > first) {
            atClose.removeLast().run();
        }
    }

    private void grow(long more, Duration wait) {
        if (more != 0) {
            hold().setSharing(!atClose.isEmpty());
            hold().resize(bytes + more, wait);
            bytes += more;
        }
    }

    private Budget.Hold hold() {
        if (hold == null) {
            hold = budget.reserve(user.get(), 0, Duration.ZERO);
        }
        return hold;
    }
}
