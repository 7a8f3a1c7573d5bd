package dev.slotrun.base;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Bounds the bytes that are held in memory for users: reserve first, then read.
 *
 * <p>A user's oldest hold may take whatever is free. Further ones get at most half of what other users leave, and give way
 * to anyone who waits and holds nothing. Users' large wishes are met in the order in which they came. So reserve what one
 * job needs in one piece. Small holds have a pool of their own, which large ones cannot fill. A {@link Tab} is the hold of
 * one request.
 */
public final class Budget {
    /** The one for this process. The other half of the heap is for the program itself, and for garbage. */
    public static final Budget HEAP = new Budget(Runtime.getRuntime().maxMemory() / 2);

    static final long SMALL_BYTES = 64 << 10;

    private static final Duration PLACE_KEPT = Duration.ofSeconds(30);

    private final Pool small;
    private final Pool large;
    private final List<Wish> waiting = new ArrayList<>();
    private final Set<Hold> finishing = new HashSet<>();
    private final Map<String, Place> keptPlaces = new HashMap<>();
    private long tickets;

    public Budget(long bytes) {
        small = new Pool(bytes / 8);
        large = new Pool(bytes - small.capacity);
    }

    /**
     * Waits for room, for at most {@code patience}.
     *
     * @throws Exhausted if there was none in time, or the thread was interrupted
     */
    public Hold reserve(String user, long bytes, Duration patience) {
        Hold hold = new Hold(user);
        hold.resize(bytes, patience);
        return hold;
    }

    /** The most that one hold can ever be. */
    public long largest() {
        return large.capacity;
    }

    /** Whether anyone is waiting for room. */
    public synchronized boolean isWanted() {
        return !waiting.isEmpty();
    }

    public synchronized long used() {
        return small.used + large.used;
    }

    private Pool poolOf(long bytes) {
        return bytes <= Math.min(SMALL_BYTES, small.capacity) ? small : large;
    }

    private boolean admits(Hold hold, long bytes) {
        return bytes <= hold.bytes
                || (!overtakes(hold, bytes) && (isFair(hold, bytes) || (hold.finishing && !isAnotherFinishing(hold))));
    }

    /**
     * Room is saved up for the first in line whose user holds nothing else, or smaller jobs would take it for ever. Those
     * pass who want little, and those who have much already and will free it by ending.
     */
    private boolean overtakes(Hold hold, long bytes) {
        return standsInLine(hold, bytes) && aheadOf(hold).findAny().isPresent();
    }

    private boolean standsInLine(Hold hold, long bytes) {
        long little = large.capacity / 32;
        boolean hasMuch = hold.bytes > little || hold.sharing;
        return poolOf(bytes) == large && heldBeside(hold, large) + bytes > little && !hasMuch;
    }

    private Stream<Wish> aheadOf(Hold hold) {
        return waiting.stream()
                .takeWhile(wish -> wish.hold != hold)
                .filter(wish -> poolOf(wish.bytes) == large && heldBeside(wish.hold, large) == 0);
    }

    /** A line can be longer than anyone's patience, so a user who gave up in it and asks again goes on from there. */
    private Wish join(Hold hold, long bytes) {
        keptPlaces.values().removeIf(place -> System.nanoTime() - place.leftAt > PLACE_KEPT.toNanos());
        Place kept = standsInLine(hold, bytes) ? keptPlaces.remove(hold.user) : null;
        var wish = new Wish(hold, bytes, kept == null ? tickets++ : kept.ticket);
        waiting.add(wish);
        waiting.sort(Comparator.comparingLong(Wish::ticket));
        return wish;
    }

    /** Jobs that each hold some and wait for more would never end, so one at a time may overdraw. */
    private boolean isAnotherFinishing(Hold hold) {
        return finishing.stream()
                .anyMatch(other -> other != hold
                        && other.bytes > SMALL_BYTES
                        && waiting.stream().noneMatch(wish -> wish.hold == other));
    }

    private boolean isFair(Hold hold, long bytes) {
        Pool pool = poolOf(bytes);
        long beside = heldBeside(hold, pool);
        long leftByOthers = pool.capacity - (pool.used - pool.heldBy(hold.user));
        if (beside == 0 || pool.oldestOf(hold.user) == hold) {
            return beside + bytes <= leftByOthers;
        }
        return beside + bytes <= leftByOthers / 2
                && waiting.stream().noneMatch(wish -> poolOf(wish.bytes) == pool && pool.heldBy(wish.hold.user) == 0);
    }

    private static long heldBeside(Hold hold, Pool pool) {
        return pool.heldBy(hold.user) - (pool == hold.pool ? hold.bytes : 0);
    }

    /** Whoever holds least for other jobs goes first, and among equals whoever came first. */
    private void serveWaiting() {
        while (!waiting.isEmpty()) {
            Wish next = waiting.stream()
                    .filter(wish -> admits(wish.hold, wish.bytes))
                    .min(Comparator.comparingLong(wish -> heldBeside(wish.hold, poolOf(wish.bytes))))
                    .orElse(null);
            if (next == null) {
                return;
            }
            waiting.remove(next);
            next.hold.set(next.bytes);
            notifyAll();
        }
    }

    private void await(Hold hold, long bytes, Duration patience) {
        long started = System.nanoTime();
        long nanos = TimeUnit.NANOSECONDS.convert(patience);
        Wish wish = join(hold, bytes);
        // One that is first for all its wait has had its turn, and must not hold up the line again.
        boolean keepsPlace =
                standsInLine(hold, bytes) && aheadOf(hold).anyMatch(other -> !other.hold.user.equals(hold.user));
        serveWaiting();
        try {
            for (long left = nanos; left > 0 && waiting.contains(wish); left = nanos - (System.nanoTime() - started)) {
                TimeUnit.NANOSECONDS.timedWait(this, left);
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
        if (waiting.remove(wish)) {
            if (keepsPlace) {
                keptPlaces.putIfAbsent(hold.user, new Place(wish.ticket, System.nanoTime()));
            }
            serveWaiting();
            throw new Exhausted("the memory for requests and values is in use; try again shortly", true);
        }
    }

    /** Reserved bytes. Any thread may close it, more than once. */
    public final class Hold implements AutoCloseable {
        private final String user;
        private Pool pool = small;
        private long bytes;
        private boolean finishing;
        private volatile boolean sharing;

        private Hold(String user) {
            this.user = user;
        }

        /**
         * Shrinking always works. Two holds that wait to grow can block each other, so keep that patience short.
         *
         * @throws Exhausted and leaves the hold as it was
         */
        public void resize(long wanted, Duration patience) {
            if (wanted < 0) {
                throw new IllegalArgumentException("cannot hold " + wanted + " bytes");
            }
            if (wanted > largest() && !finishing) {
                throw new Exhausted(
                        "this needs %d MiB of memory, and the heap allows %d; raise -Xmx in SLOTRUN_JAVA_OPTS"
                                .formatted(Math.ceilDiv(wanted, 1 << 20), largest() >> 20),
                        false);
            }
            synchronized (Budget.this) {
                if (admits(this, wanted)) {
                    set(wanted);
                } else {
                    await(this, wanted, patience);
                }
                serveWaiting();
            }
        }

        @Override
        public void close() {
            synchronized (Budget.this) {
                Budget.this.finishing.remove(this);
                resize(0, Duration.ZERO);
            }
        }

        /** A job that is finishing waits for nothing but memory and its caller, and is never refused. */
        void setFinishing(boolean now) {
            synchronized (Budget.this) {
                finishing = now;
                boolean _ = now ? Budget.this.finishing.add(this) : Budget.this.finishing.remove(this);
                serveWaiting();
            }
        }

        /** Whether its job also keeps a hold that it shares with others. */
        void setSharing(boolean now) {
            sharing = now;
        }

        private void set(long wanted) {
            Pool next = wanted > bytes ? poolOf(wanted) : pool;
            if (next != pool) {
                pool.change(this, bytes, 0);
            }
            next.change(this, next == pool ? bytes : 0, wanted);
            pool = next;
            bytes = wanted;
        }
    }

    /** There was no room. */
    public static final class Exhausted extends RuntimeException {
        private static final long serialVersionUID = 1L;

        private final boolean temporary;

        private Exhausted(String message, boolean temporary) {
            super(message, null, false, false);
            this.temporary = temporary;
        }

        /** False if the whole budget is too small, so that no wait would help. */
        public boolean isTemporary() {
            return temporary;
        }
    }

    private record Wish(Hold hold, long bytes, long ticket) {}

    private record Place(long ticket, long leftAt) {}

    private static final class Pool {
        final long capacity;
        final Map<String, Account> byUser = new HashMap<>();
        long used;

        Pool(long capacity) {
            this.capacity = capacity;
        }

        long heldBy(String user) {
            Account account = byUser.get(user);
            return account == null ? 0 : account.bytes;
        }

        @Nullable
        Hold oldestOf(String user) {
            Account account = byUser.get(user);
            return account == null ? null : account.holds.getFirst();
        }

        void change(Hold hold, long from, long to) {
            if (from == to) {
                return;
            }
            Account account = byUser.computeIfAbsent(hold.user, _ -> new Account());
            used += to - from;
            account.bytes += to - from;
            if (to > 0) {
                account.holds.add(hold);
            } else if (account.holds.remove(hold) && account.holds.isEmpty()) {
                byUser.remove(hold.user);
            }
        }
    }

    private static final class Account {
        final SequencedSet<Hold> holds = new LinkedHashSet<>();
        long bytes;
    }
}
