package dev.slotrun.internal.launcher;

import dev.slotrun.Cancellation;
import dev.slotrun.Exit;
import dev.slotrun.Limits;
import dev.slotrun.LogListener;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.internal.Backend;
import dev.slotrun.internal.Ended;
import dev.slotrun.internal.Folders;
import dev.slotrun.internal.JsonText;
import dev.slotrun.internal.SlotRequest;
import dev.slotrun.staging.Remains;
import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Runs requests on the launcher's workers. An open connection is a waiting worker, so a few are kept open. */
public final class Workers implements AutoCloseable {
    private static final int MIN_SPARES = 3;
    private static final int MAX_SPARES = 8;
    private static final Duration KILL_PATIENCE = Duration.ofSeconds(30);

    private final Launcher launcher;
    private final Limits usualLimits;
    private final Queue<Connection> spares = new ArrayBlockingQueue<>(MAX_SPARES);
    private final Queue<Remains> unreleased = new ArrayBlockingQueue<>(MAX_SPARES);
    private final ScheduledThreadPoolExecutor timer = newThread("slotrun-deadlines");
    // Not the timer's thread: this one may wait for a disk.
    private final ScheduledThreadPoolExecutor tidier = newThread("slotrun-spares");

    /** Every limit in {@code usualLimits} is set. Only commands with those limits find a worker waiting. */
    public Workers(Launcher launcher, Limits usualLimits) {
        this.launcher = launcher;
        this.usualLimits = usualLimits;
        timer.setRemoveOnCancelPolicy(true);
        addSpare();
    }

    /** Returns once the command's whole process tree is dead. */
    public Ended run(
            SlotRequest request, Limits limits, Duration timeout, LogListener logs, Cancellation cancellation) {
        byte[] json = request.toJson();
        // A spare may belong to a launcher that has died since. Its command never started, so it is safe to repeat.
        for (int attempt = 0; ; attempt++) {
            Connection spare = limits.equals(usualLimits) ? spares.poll() : null;
            try (Connection connection = spare != null ? spare : launcher.open("command", opening(limits))) {
                connection.send(json);
                return new Run(connection).await(timeout, logs, cancellation);
            } catch (IOException error) {
                if (attempt > MAX_SPARES + 2 || Thread.currentThread().isInterrupted()) {
                    throw new RunnerException(
                            Reason.START_FAILED, "the launcher took no command: " + Folders.describe(error), error);
                }
            }
        }
    }

    /** See {@link Backend#finished}. Both wait until the command's reply has had time to go out. */
    public void finished(boolean usedSpare, Remains remains) {
        // If the disk falls behind, each caller waits for its own.
        if (tidier.isShutdown() || !unreleased.offer(remains)) {
            remains.close();
        }
        Runnable tidy = () -> {
            if (usedSpare) {
                topUp();
            }
            releaseAll();
        };
        Future<?> _ = tidier.schedule(tidy, 1, TimeUnit.MILLISECONDS);
    }

    private void releaseAll() {
        for (Remains remains = unreleased.poll(); remains != null; remains = unreleased.poll()) {
            remains.close();
        }
    }

    private void topUp() {
        for (int missing = Math.max(1, MIN_SPARES - spares.size()); missing > 0; missing--) {
            addSpare();
        }
    }

    private void addSpare() {
        try {
            if (spares.size() < MAX_SPARES) {
                Connection spare = launcher.openNow("command", opening(usualLimits));
                if (!spares.offer(spare)) {
                    spare.close();
                }
            }
        } catch (IOException launcherGone) {
            // The next command replaces it.
        }
    }

    @Override
    public void close() {
        timer.shutdownNow();
        tidier.shutdownNow();
        releaseAll();
        for (Connection spare = spares.poll(); spare != null; spare = spares.poll()) {
            spare.close();
        }
    }

    private static ScheduledThreadPoolExecutor newThread(String name) {
        return new ScheduledThreadPoolExecutor(
                1, Thread.ofPlatform().daemon().name(name).factory(), new ThreadPoolExecutor.DiscardPolicy());
    }

    private static Map<String, Object> opening(Limits limits) {
        return Map.of(
                "limits",
                JsonText.object(
                        "memory_mb", Objects.requireNonNull(limits.memoryMb()),
                        "processes", Objects.requireNonNull(limits.processes()),
                        "cpu_percent", (int) Math.round(100 * Objects.requireNonNull(limits.cpus())),
                        "tmp_mb", Objects.requireNonNull(limits.tmpMb())));
    }

    private final class Run {
        private final Connection connection;
        private final AtomicReference<@Nullable Exit> stoppedAs = new AtomicReference<>();
        private volatile @Nullable Future<?> giveUp;

        Run(Connection connection) {
            this.connection = connection;
        }

        /** Throws {@link IOException} only if the command never started. */
        Ended await(Duration timeout, LogListener logs, Cancellation cancellation) throws IOException {
            Future<?> deadline = after(timeout, () -> stop(new Exit.TimedOut(timeout)));
            @Nullable String engine = null;
            try (Cancellation.Registration _ = cancellation.onCancel(() -> stop(new Exit.Cancelled()))) {
                Message message = connection.receive(logs).orThrow();
                if (message.event().equals("started")) {
                    engine = message.text("engine");
                    message = connection.receive(logs);
                } else if (stoppedAs.get() == null) {
                    throw new IOException("its worker died with code " + message.number("code"));
                }
                return new Ended(exitOf(message), Objects.toString(engine, "cold"), message.flag("background"));
            } catch (IOException error) {
                if (Thread.currentThread().isInterrupted()) {
                    return new Ended(new Exit.Cancelled(), Objects.toString(engine, "cold"), false);
                }
                if (engine == null && stoppedAs.get() == null) {
                    throw error;
                }
                throw new RunnerException(
                        Reason.LOST, "the launcher died while the command ran, which ended it; run it again", error);
            } finally {
                deadline.cancel(false);
                Future<?> pending = giveUp;
                if (pending != null) {
                    pending.cancel(false);
                }
            }
        }

        private void stop(Exit why) {
            if (stoppedAs.compareAndSet(null, why)) {
                connection.hangUp();
                giveUp = after(KILL_PATIENCE, connection::close);
            }
        }

        private Future<?> after(Duration delay, Runnable action) {
            return timer.schedule(action, TimeUnit.NANOSECONDS.convert(delay), TimeUnit.NANOSECONDS);
        }

        private Exit exitOf(Message exited) {
            Exit stopped = stoppedAs.get();
            String limit = exited.text("limit").toUpperCase(Locale.ROOT);
            if (stopped != null) {
                return stopped;
            }
            return limit.isEmpty()
                    ? new Exit.Code(exited.number("code"))
                    : new Exit.LimitExceeded(Exit.Resource.valueOf(limit), exited.number("code"));
        }
    }
}
