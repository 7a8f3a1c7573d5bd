package dev.slotrun.e2b.internal.fleet;

import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.http.HttpError;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Runs a template's start command, which stays in the background, and waits until its ready command succeeds. */
public final class Startup {
    public static final Duration PATIENCE = Duration.ofMinutes(10);
    private static final long FIRST_PAUSE_MILLIS = 20;
    private static final long LONGEST_PAUSE_MILLIS = 500;

    private final Shell shell;
    private final Shell.Listener listener;
    private final CountDownLatch failed = new CountDownLatch(1);
    private volatile String failure = "";
    private volatile Shell.@Nullable Running check;

    private Startup(Shell shell, Shell.Listener listener) {
        this.shell = shell;
        this.listener = listener;
    }

    /** Throws a 400 if the start command fails first, or the time runs out. */
    public static void run(Shell shell, Duration patience, Shell.Listener listener) {
        Startup startup = new Startup(shell, listener);
        String command = shell.setup().start();
        try (Shell.Running start = command.isEmpty() ? null : shell.login(command, 0)) {
            if (start != null) {
                Thread.startVirtualThread(() -> startup.follow(start));
            }
            startup.awaitReady(patience);
        }
    }

    private void follow(Shell.Running start) {
        try {
            start.await(listener).ifPresent(how -> {
                failure = "the start command '%.500s' failed: %s"
                        .formatted(shell.setup().start(), how);
                failed.countDown();
                Optional.ofNullable(check).ifPresent(Shell.Running::close);
            });
        } catch (HttpError _) {
            // Nobody listens any more.
        }
    }

    private void awaitReady(Duration patience) {
        long deadline = System.currentTimeMillis() + patience.toMillis();
        for (long pause = FIRST_PAUSE_MILLIS; ; pause = Math.min(pause * 5 / 4, LONGEST_PAUSE_MILLIS)) {
            Optional<String> notReady = checkOnce(Math.max(1, deadline - System.currentTimeMillis()));
            if (startFailsWithin(notReady.isEmpty() ? 0 : pause)) {
                throw Refusals.of("failed_precondition", failure);
            } else if (notReady.isEmpty()) {
                return;
            } else if (System.currentTimeMillis() >= deadline) {
                throw Refusals.of(
                        "failed_precondition",
                        "the ready command '%.500s' did not succeed within %d seconds: %s"
                                .formatted(shell.setup().ready(), patience.toSeconds(), notReady.get()));
            }
        }
    }

    private Optional<String> checkOnce(long millis) {
        try (Shell.Running running = shell.login(shell.setup().ready(), millis)) {
            check = running;
            return failure.isEmpty() ? running.await(listener) : Optional.of(failure);
        } catch (HttpError error) {
            if (failure.isEmpty() && !error.code().equals("deadline_exceeded")) {
                throw error;
            }
            return Optional.of(error.getMessage());
        }
    }

    private boolean startFailsWithin(long millis) {
        try {
            return failed.await(millis, TimeUnit.MILLISECONDS);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw Refusals.of("unavailable", "the service is stopping; try again");
        }
    }
}
