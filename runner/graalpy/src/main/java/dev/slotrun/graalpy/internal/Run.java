package dev.slotrun.graalpy.internal;

import dev.slotrun.Cancellation;
import dev.slotrun.Exit;
import dev.slotrun.LogListener;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.graalpy.internal.files.Mounts;
import dev.slotrun.spi.PythonCall;
import dev.slotrun.spi.SlotRequest;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Follows one command on its caller's thread, and ends it at its deadline or when it is cancelled. */
final class Run implements AutoCloseable {
    private static final Duration STOP_PATIENCE = Duration.ofSeconds(2);

    private final Duration timeout;
    private final LogListener logs;
    private final boolean joinsStreams;
    private final CompletableFuture<Exit> stopped = new CompletableFuture<>();
    private final Cancellation.Registration registration;

    Run(Duration timeout, LogListener logs, boolean joinsStreams, Cancellation cancellation) {
        this.joinsStreams = joinsStreams;
        this.timeout = timeout;
        this.logs = logs;
        registration = cancellation.onCancel(() -> stopped.complete(new Exit.Cancelled()));
    }

    Exit call(Interpreter interpreter, PythonCall call, SlotRequest request, Mounts mounts) {
        var _ = stopped.thenAccept(why -> {
            interpreter.events().add(new Events.Stopped(why));
            interpreter.end();
        });
        interpreter.submit(call, request, mounts);
        try {
            return follow(interpreter);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            return new Exit.Cancelled();
        } finally {
            interpreter.end();
        }
    }

    /** Also withdraws the deadline. */
    @Override
    public void close() {
        registration.close();
        stopped.cancel(false);
    }

    private Exit follow(Interpreter interpreter) throws InterruptedException {
        boolean started = false;
        while (true) {
            switch (interpreter.events().take()) {
                case Events.Started _ -> {
                    started = true;
                    logs.onStart();
                    // Loading GraalPy takes seconds, which are not the step's. Of several calls, the first sets the
                    // time.
                    var _ = stopped.completeOnTimeout(
                            new Exit.TimedOut(timeout), TimeUnit.NANOSECONDS.convert(timeout), TimeUnit.NANOSECONDS);
                }
                case Events.Log(LogListener.Stream stream, byte[] chunk) ->
                    logs.onLog(joinsStreams ? LogListener.Stream.STDOUT : stream, chunk);
                case Events.Exited(int code, boolean filledTemp) -> {
                    return code != 0 && filledTemp
                            ? new Exit.LimitExceeded(Exit.Resource.TMP, code)
                            : new Exit.Code(code);
                }
                case Events.Stopped(Exit why) -> {
                    if (started) {
                        awaitEnd(interpreter);
                    }
                    return why;
                }
                case Events.Failed(Throwable cause) ->
                    throw new RunnerException(
                            started ? Reason.LOST : Reason.START_FAILED,
                            "GraalPy failed (%s); give the JVM more heap, or use the engine auto or cold"
                                    .formatted(cause),
                            cause);
            }
        }
    }

    /** One long operation, such as a power with a billion digits, cannot be interrupted. */
    private static void awaitEnd(Interpreter interpreter) throws InterruptedException {
        try {
            interpreter.gone().get(STOP_PATIENCE.toMillis(), TimeUnit.MILLISECONDS);
        } catch (TimeoutException | ExecutionException busy) {
            System.getLogger("dev.slotrun")
                    .log(Level.WARNING, "a graalpy step was cut off from its files, but is still computing");
        }
    }
}
