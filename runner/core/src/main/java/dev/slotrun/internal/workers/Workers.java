package dev.slotrun.internal.workers;

import dev.slotrun.Cancellation;
import dev.slotrun.Exit;
import dev.slotrun.Limits;
import dev.slotrun.LogListener;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.JsonText;
import dev.slotrun.internal.bases.Bases;
import dev.slotrun.internal.launcher.Connection;
import dev.slotrun.internal.launcher.Launcher;
import dev.slotrun.internal.launcher.Message;
import dev.slotrun.spi.Backend;
import dev.slotrun.spi.Ended;
import dev.slotrun.spi.SlotRequest;
import dev.slotrun.staging.Remains;
import dev.slotrun.staging.RunArea;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Runs requests on the launcher's workers, over connections that stay open from one command to the next. */
public final class Workers implements Backend {
    private static final int MAX_IDLE = 8;
    private static final int STDIN_PIECE_BYTES = 256 << 10;
    /** For a Python to print its stack, also one that its share of the processors holds back. */
    private static final Duration TO_SHOW = Duration.ofMillis(100);

    private static final Duration TO_TIDY_UP = Duration.ofSeconds(2);
    private static final Duration KILL_PATIENCE = Duration.ofSeconds(30);

    private final Launcher launcher;
    private final Bases bases;
    private final Queue<Connection> idle = new ArrayBlockingQueue<>(MAX_IDLE);
    private final Queue<Remains> unreleased = new ArrayBlockingQueue<>(MAX_IDLE);
    private final ScheduledThreadPoolExecutor timer = newThread("slotrun-deadlines");
    // Not the timer's thread: this one may wait for a disk.
    private final ScheduledThreadPoolExecutor tidier = newThread("slotrun-remains");

    public Workers(Launcher launcher, Bases bases) {
        this.launcher = launcher;
        this.bases = bases;
        timer.setRemoveOnCancelPolicy(true);
    }

    @Override
    public RunArea area() {
        return launcher.area();
    }

    @Override
    public void reopen(Path path, int owner) throws IOException {
        launcher.reopen(path, owner);
    }

    @Override
    public Ended run(
            SlotRequest request, Limits limits, Duration timeout, LogListener logs, Cancellation cancellation) {
        Bases.Choice choice = bases.choose(request, limits);
        // An idle connection may belong to a launcher that has died since. A command that never started is repeated.
        for (int attempt = 0; ; attempt++) {
            try (Run run = new Run(connection(), request.stdin())) {
                run.connection.send(JsonText.write(request.toMessage(limits, choice.baseId())));
                Message end = run.await(timeout, logs, cancellation);
                Exit exit = run.exitOf(end);
                if (exit != null) {
                    return new Ended(
                            exit,
                            end.flag("warm") ? "warm" : "cold",
                            end.flag("background"),
                            bases.learn(choice, end.texts("notes"), request, limits),
                            end.text("limit").equals("memory"),
                            end.text("why"),
                            Duration.ofNanos(end.event().equals("exited") ? 1000 * end.size("cpu_micros") : 0));
                }
                switch (end.text("reason")) {
                    case "stale" -> choice = bases.replace(choice, end.text("message"), true, request, limits);
                    // It never began the script, by its own word. If that is a lie, only that step runs twice.
                    case "unfit" -> choice = bases.replace(choice, end.text("message"), false, request, limits);
                    case "again" -> throw new IOException(end.text("message"));
                    default -> end.orThrow();
                }
            } catch (IOException error) {
                if (Thread.currentThread().isInterrupted()) {
                    return new Ended(new Exit.Cancelled(), "cold", false, choice.use(), false, "", Duration.ZERO);
                }
                if (attempt > MAX_IDLE + 6) {
                    throw new RunnerException(
                            Reason.OUTAGE, "the launcher took no command: " + IoErrors.describe(error), error);
                }
            }
        }
    }

    /** Frees what a command has left on disk, once its reply has had time to go out. */
    @Override
    public void finished(Remains remains) {
        // If the disk falls behind, each caller waits for its own.
        if (tidier.isShutdown() || !unreleased.offer(remains)) {
            remains.close();
        }
        Future<?> _ = tidier.schedule(this::releaseAll, 4, TimeUnit.MILLISECONDS);
    }

    @Override
    public void close() throws IOException {
        bases.close();
        timer.shutdownNow();
        tidier.shutdownNow();
        releaseAll();
        for (Connection connection = idle.poll(); connection != null; connection = idle.poll()) {
            connection.close();
        }
        launcher.close();
    }

    private Connection connection() throws IOException {
        Connection kept = idle.poll();
        return kept != null ? kept : launcher.connect();
    }

    private void releaseAll() {
        for (Remains remains = unreleased.poll(); remains != null; remains = unreleased.poll()) {
            remains.close();
        }
    }

    /** Empty at the end. */
    private static byte[] nextPiece(InputStream stdin) {
        byte[] piece = new byte[STDIN_PIECE_BYTES];
        try {
            return Arrays.copyOf(piece, Math.max(0, stdin.read(piece)));
        } catch (IOException unreadable) {
            return new byte[0];
        }
    }

    private static ScheduledThreadPoolExecutor newThread(String name) {
        return new ScheduledThreadPoolExecutor(
                1, Thread.ofPlatform().daemon().name(name).factory(), new ThreadPoolExecutor.DiscardPolicy());
    }

    private final class Run implements AutoCloseable {
        private final Connection connection;
        private final @Nullable InputStream stdin;
        private @Nullable Exit stoppedAs;
        private @Nullable Future<?> nextStep;
        private boolean isAnswered;

        Run(Connection connection, @Nullable InputStream stdin) {
            this.connection = connection;
            this.stdin = stdin;
        }

        /** Returns the launcher's last word. Throws {@link IOException} only if repeating the command is safe. */
        Message await(Duration timeout, LogListener logs, Cancellation cancellation) throws IOException {
            Future<?> deadline = after(timeout, () -> stop(new Exit.TimedOut(timeout)));
            boolean hasStarted = false;
            try (Cancellation.Registration _ = cancellation.onCancel(() -> stop(new Exit.Cancelled()))) {
                Message message = connection.receive(logs);
                hasStarted = message.event().equals("started");
                if (hasStarted) {
                    logs.onStart();
                }
                return answered(hasStarted ? feedToEnd(logs) : message);
            } catch (IOException error) {
                if (Thread.currentThread().isInterrupted() || !(hasStarted || isStopped())) {
                    throw error;
                }
                throw new RunnerException(
                        Reason.LOST, "the launcher died while the command ran, which ended it; run it again", error);
            } finally {
                deadline.cancel(false);
            }
        }

        private Message feedToEnd(LogListener logs) throws IOException {
            Message message = connection.receive(logs);
            while (stdin != null && message.event().equals("wants_stdin")) {
                // Not on this thread: the piece may never come, and the logs go on meanwhile.
                Thread.ofPlatform().daemon().name("slotrun-stdin").start(() -> feed(nextPiece(stdin)));
                message = connection.receive(logs);
            }
            return message;
        }

        private synchronized void feed(byte[] piece) {
            if (!isAnswered) {
                connection.ask("stdin", Map.of("data", piece));
            }
        }

        /** Null for a refusal. */
        synchronized @Nullable Exit exitOf(Message end) {
            if (stoppedAs != null || !end.event().equals("exited")) {
                return stoppedAs;
            }
            String limit = end.text("limit").toUpperCase(Locale.ROOT);
            return limit.isEmpty()
                    ? new Exit.Code(end.number("code"))
                    : new Exit.LimitExceeded(Exit.Resource.valueOf(limit), end.number("code"));
        }

        @Override
        public synchronized void close() {
            if (nextStep != null) {
                nextStep.cancel(false);
            }
            // A piece of stdin may have crossed the answer, and would be taken for the next request.
            if (!isAnswered || stdin != null || stoppedAs != null || timer.isShutdown() || !idle.offer(connection)) {
                connection.close();
            }
        }

        private synchronized Message answered(Message last) {
            isAnswered = true;
            return last;
        }

        private synchronized boolean isStopped() {
            return stoppedAs != null;
        }

        private synchronized void stop(Exit why) {
            if (stoppedAs == null && !isAnswered) {
                stoppedAs = why;
                if (timer.isShutdown()) {
                    kill();
                } else {
                    // On the timer's thread: a write by one that is interrupted would close the connection.
                    nextStep = after(Duration.ZERO, why instanceof Exit.TimedOut ? this::show : this::terminate);
                }
            }
        }

        private synchronized void show() {
            tell("show");
            nextStep = after(TO_SHOW, this::terminate);
        }

        private synchronized void terminate() {
            tell("terminate");
            nextStep = after(TO_TIDY_UP, this::kill);
        }

        private synchronized void kill() {
            connection.hangUp();
            nextStep = after(KILL_PATIENCE, connection::close);
        }

        private void tell(String kind) {
            if (!isAnswered) {
                connection.ask(kind, Map.of());
            }
        }

        private Future<?> after(Duration delay, Runnable action) {
            return timer.schedule(action, TimeUnit.NANOSECONDS.convert(delay), TimeUnit.NANOSECONDS);
        }
    }
}
