package dev.slotrun.base;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Upkeep that repeats on a thread of its own, and survives any throwable. A failure is a problem until a pass works. */
public final class Chore implements AutoCloseable {
    private static final Set<Chore> RUNNING = ConcurrentHashMap.newKeySet();
    private static final Duration LONGEST_PAUSE_AFTER_FAILURE = Duration.ofSeconds(5);
    private static final Duration CLOSE_TIME = Duration.ofSeconds(2);

    private final String name;
    private final Duration pause;
    private final Duration longestPass;
    private final Work work;
    private final Semaphore wakes = new Semaphore(0);
    private final Thread thread;
    private volatile @Nullable Throwable failure;
    private volatile boolean closed;
    private volatile boolean working;
    private volatile long passStarted;
    private @Nullable String logged;

    private Chore(String name, Duration pause, Duration longestPass, Work work) {
        this.name = name;
        this.pause = pause;
        this.longestPass = longestPass;
        this.work = work;
        thread = Thread.ofPlatform().daemon().name(name).unstarted(this::repeat);
    }

    /** Makes the first pass at once. The name is for people: it leads the problem's text. */
    public static Chore start(String name, Duration pause, Work work) {
        return start(name, pause, ChronoUnit.FOREVER.getDuration(), work);
    }

    /** As above, for work that can hang: a pass that takes longer is a problem while it lasts. */
    public static Chore start(String name, Duration pause, Duration longestPass, Work work) {
        Chore chore = new Chore(name, pause, longestPass, work);
        RUNNING.add(chore);
        chore.thread.start();
        return chore;
    }

    /** A sentence for each chore of this process whose last pass failed. */
    public static List<String> problems() {
        return RUNNING.stream()
                .map(Chore::problem)
                .filter(Objects::nonNull)
                .sorted()
                .toList();
    }

    /** Cuts the pause short. During a pass, it asks for one more. */
    public void wake() {
        wakes.release();
    }

    /** Gives a pass that has begun a moment to end. It is not interrupted: that would close the files it shares. */
    @Override
    public void close() {
        closed = true;
        RUNNING.remove(this);
        wake();
        try {
            if (!thread.equals(Thread.currentThread())) {
                thread.join(CLOSE_TIME);
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    private void repeat() {
        long usual = TimeUnit.NANOSECONDS.convert(pause);
        long afterFailure = Math.min(usual, LONGEST_PAUSE_AFTER_FAILURE.toNanos());
        while (!closed) {
            passStarted = System.nanoTime();
            working = true;
            try {
                work.run();
                failure = null;
            } catch (Throwable failed) {
                failure = failed;
            }
            working = false;
            try {
                logChange();
            } catch (Throwable _) {
                // With no memory left, even a log line fails.
            }
            try {
                if (wakes.tryAcquire(failure == null ? usual : afterFailure, TimeUnit.NANOSECONDS)) {
                    wakes.drainPermits();
                }
            } catch (InterruptedException | OutOfMemoryError _) {
                // Only close ends a chore.
            }
        }
    }

    private void logChange() {
        String problem = problem();
        if (!closed && !Objects.equals(problem, logged)) {
            logged = problem;
            System.getLogger("dev.slotrun")
                    .log(
                            problem == null ? Level.INFO : Level.WARNING,
                            problem == null ? name + ": works again" : problem);
        }
    }

    private @Nullable String problem() {
        Throwable last = failure;
        if (last == null) {
            return working && Duration.ofNanos(System.nanoTime() - passStarted).compareTo(longestPass) > 0
                    ? "%s: no answer within %d ms".formatted(name, longestPass.toMillis())
                    : null;
        }
        return name + ": " + (last instanceof Error || last.getMessage() == null ? last : last.getMessage());
    }

    /** One pass. */
    @FunctionalInterface
    public interface Work {
        void run() throws Exception;
    }
}
