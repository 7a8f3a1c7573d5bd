package dev.slotrun.spi;

import dev.slotrun.Cancellation;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** Lets a fixed number of commands run. The rest wait, each user in a queue of their own, and users take turns. */
public final class Admission {
    private static final int ASK_QUOTA_EVERY_SECONDS = 1;

    private final int maxConcurrent;
    private final int maxQueue;
    private final SequencedMap<String, Deque<CompletableFuture<Boolean>>> queues = new LinkedHashMap<>();
    private final Map<String, Integer> runningOf = new HashMap<>();
    private final Map<String, Integer> quotaOf = new HashMap<>();
    private int running;
    private boolean closed;

    public Admission(int maxConcurrent, int maxQueue) {
        this.maxConcurrent = maxConcurrent;
        this.maxQueue = maxQueue;
    }

    /** Waits for a turn. After true, call {@link #leave}; false means that the wait was cancelled or interrupted. */
    public boolean enter(String user, Cancellation cancellation) {
        return enter(user, () -> Integer.MAX_VALUE, true, cancellation);
    }

    /** As above, for a user who may run only so many, at least one. One more waits, or else is refused. */
    public boolean enter(String user, IntSupplier currentQuota, boolean waitsAtQuota, Cancellation cancellation) {
        int quota = currentQuota.getAsInt();
        CompletableFuture<Boolean> turn = new CompletableFuture<>();
        synchronized (this) {
            if (closed) {
                throw new RunnerException(Reason.CLOSED, "the runner is shutting down; send the command to another");
            }
            // Or after a quota was raised, newcomers would pass those who wait, for ever.
            follow(user, quota);
            int waiting = queues.containsKey(user) ? queues.get(user).size() : 0;
            if (!waitsAtQuota && runningOf.getOrDefault(user, 0) + waiting >= quota) {
                throw new RunnerException(
                        Reason.QUEUE_FULL,
                        "user '%s' is at their quota of %d running commands; try again once one has ended"
                                .formatted(user, quota));
            }
            if (hasPlace(user, quota)) {
                start(user);
                return true;
            }
            if (waiting >= maxQueue) {
                throw new RunnerException(
                        Reason.QUEUE_FULL,
                        "user '%s' has %d commands waiting, the limit of --max-queue; try again later"
                                .formatted(user, maxQueue));
            }
            queues.computeIfAbsent(user, _ -> new ArrayDeque<>()).add(turn);
            quotaOf.put(user, quota);
        }
        try (Cancellation.Registration _ = cancellation.onCancel(() -> withdraw(user, turn))) {
            while (quota < Integer.MAX_VALUE) {
                try {
                    return turn.get(ASK_QUOTA_EVERY_SECONDS, TimeUnit.SECONDS);
                } catch (TimeoutException stillWaiting) {
                    if (isNextOf(user, turn)) {
                        follow(user, currentQuota.getAsInt());
                    }
                }
            }
            return turn.get();
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            withdraw(user, turn);
            return turn.join();
        } catch (ExecutionException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    private synchronized boolean isNextOf(String user, CompletableFuture<Boolean> turn) {
        return queues.containsKey(user) && queues.get(user).stream().limit(1).anyMatch(turn::equals);
    }

    private synchronized void follow(String user, int quota) {
        Integer before = quotaOf.replace(user, quota);
        if (before != null && before < quota) {
            startThoseInTurn();
        }
    }

    public synchronized void leave(String user) {
        running--;
        runningOf.computeIfPresent(user, (_, count) -> count == 1 ? null : count - 1);
        startThoseInTurn();
        notifyAll();
    }

    private void startThoseInTurn() {
        for (String next = nextInTurn(); next != null; next = nextInTurn()) {
            Deque<CompletableFuture<Boolean>> queue = Objects.requireNonNull(queues.remove(next));
            start(next);
            queue.remove().complete(true);
            if (queue.isEmpty()) {
                quotaOf.remove(next);
            } else {
                queues.putLast(next, queue);
            }
        }
    }

    private @Nullable String nextInTurn() {
        return queues.keySet().stream()
                .filter(user -> hasPlace(user, quotaOf.getOrDefault(user, Integer.MAX_VALUE)))
                .findFirst()
                .orElse(null);
    }

    public synchronized boolean hasPlace(String user, int quota) {
        return running < placesFor(maxConcurrent, runningOf.containsKey(user))
                && runningOf.getOrDefault(user, 0) < quota;
    }

    /** The last eighth of the places is for users who run nothing, so that one user's hung commands stop no other. */
    public static int placesFor(int places, boolean userRunsSome) {
        return places - (userRunsSome ? places / 8 : 0);
    }

    private void start(String user) {
        running++;
        runningOf.merge(user, 1, Integer::sum);
    }

    /** Refuses new commands, and waits for those that were accepted. False if some are left. */
    public synchronized boolean drain(Duration patience) throws InterruptedException {
        closed = true;
        long deadline = System.nanoTime() + patience.toNanos();
        while (running > 0 && deadline - System.nanoTime() > 0) {
            TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
        }
        return running == 0;
    }

    public int capacity() {
        return maxConcurrent;
    }

    public synchronized Runner.Load load() {
        return new Runner.Load(
                running, queues.values().stream().mapToInt(Deque::size).sum());
    }

    private synchronized void withdraw(String user, CompletableFuture<Boolean> turn) {
        Deque<CompletableFuture<Boolean>> queue = queues.get(user);
        if (queue != null && queue.removeIf(turn::equals)) {
            if (queue.isEmpty()) {
                queues.remove(user);
                quotaOf.remove(user);
            }
            turn.complete(false);
        }
    }
}
