package dev.slotrun.graalpy.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.LogListener.Stream;
import dev.slotrun.graalpy.internal.files.Guard;
import dev.slotrun.graalpy.internal.files.Library;
import dev.slotrun.graalpy.internal.files.Mounts;
import dev.slotrun.spi.PythonCall;
import dev.slotrun.spi.SlotRequest;
import java.io.IOException;
import java.io.InputStream;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.graalvm.polyglot.Context;
import org.graalvm.polyglot.EnvironmentAccess;
import org.graalvm.polyglot.HostAccess;
import org.graalvm.polyglot.PolyglotAccess;
import org.graalvm.polyglot.PolyglotException;
import org.graalvm.polyglot.Value;
import org.graalvm.polyglot.io.IOAccess;
import org.jspecify.annotations.Nullable;

/** One context on a thread of its own, which Python takes for its main thread. It prepares, runs one call, and ends. */
final class Interpreter {
    /** GraalPy has no recursion limit but its stack. This one holds several times CPython's 1,000 calls. */
    private static final long STACK_BYTES = 16L << 20;

    /** Closing one context and preparing the next both wait this long, so that the last step's reply goes first. */
    private static final Duration GIVE_WAY = Duration.ofMillis(8);

    private final Interpreters owner;
    private final Events events = new Events();
    private final CompletableFuture<Job> job = new CompletableFuture<>();
    private final CompletableFuture<Void> gone = new CompletableFuture<>();
    private @Nullable Context running;
    private @Nullable Guard guard;
    private boolean ended;

    private record Job(PythonCall call, SlotRequest request, Mounts mounts) {}

    private Interpreter(Interpreters owner) {
        this.owner = owner;
    }

    static Interpreter start(Interpreters owner) {
        Interpreter interpreter = new Interpreter(owner);
        Thread.ofPlatform()
                .daemon()
                .inheritInheritableThreadLocals(false)
                .stackSize(STACK_BYTES)
                .name("slotrun-graalpy")
                .start(interpreter::live);
        return interpreter;
    }

    Events events() {
        return events;
    }

    /** Starts the call as soon as the context is prepared. */
    void submit(PythonCall call, SlotRequest request, Mounts mounts) {
        job.complete(new Job(call, request, mounts));
    }

    /** From here on the step can reach no file and write no log, however long it takes to stop. */
    synchronized void end() {
        ended = true;
        job.cancel(false);
        events.close();
        Context context = running;
        if (context != null) {
            Objects.requireNonNull(guard).revoke();
            running = null;
            Thread.ofPlatform().daemon().name("slotrun-graalpy-cancel").start(() -> close(context));
        }
    }

    /** Completes when the context is closed. */
    CompletableFuture<Void> gone() {
        return gone;
    }

    private void live() {
        Context context = null;
        try {
            giveWay();
            Interpreters.Shared shared = owner.shared();
            Guard files = new Guard(shared.library(), events::stream);
            context = newContext(shared, files, events);
            Value step = prepare(context, shared.library());
            Job next = job.join();
            if (begin(context, files, next.mounts())) {
                events.add(new Events.Started());
                int code = run(step, next);
                finish(files);
                events.add(new Events.Exited(code, files.filledTemp()));
                LockSupport.parkNanos(GIVE_WAY.toNanos());
            }
        } catch (CancellationException | CompletionException neverNeeded) {
            // The runner closed, or the command was cancelled while this was being prepared.
        } catch (IOException | RuntimeException | Error failure) {
            events.add(new Events.Failed(failure));
        } finally {
            if (context != null) {
                close(context);
            }
            owner.ended();
            gone.complete(null);
        }
    }

    /** Ends early if a step is waiting already. */
    private void giveWay() {
        job.copy()
                .completeOnTimeout(null, GIVE_WAY.toNanos(), TimeUnit.NANOSECONDS)
                .join();
    }

    static Context newContext(Interpreters.Shared shared, Guard files, Events events) {
        return Context.newBuilder("python")
                .engine(shared.engine())
                .allowIO(IOAccess.newBuilder()
                        .fileSystem(files)
                        .allowHostSocketAccess(false)
                        .build())
                .allowHostAccess(HostAccess.NONE)
                .allowHostClassLookup(null)
                .allowPolyglotAccess(PolyglotAccess.NONE)
                .allowEnvironmentAccess(EnvironmentAccess.NONE)
                .allowNativeAccess(false)
                .allowCreateProcess(false)
                .allowCreateThread(true)
                .in(InputStream.nullInputStream())
                .out(events.stream(Stream.STDOUT))
                .err(events.stream(Stream.STDERR))
                .allowExperimentalOptions(true)
                .option("python.PosixModuleBackend", "java")
                .option("python.PythonHome", Library.HOME.toString())
                .option("python.CoreHome", Library.CORE.toString())
                .option("python.StdLibHome", Library.STDLIB.toString())
                .option("python.PyCachePrefix", Library.BYTECODE.toString())
                .option("python.NoSiteFlag", "true")
                .option("python.UnbufferedIO", "true")
                .option("python.StandardStreamEncoding", "utf-8:surrogateescape")
                .build();
    }

    private Value prepare(Context context, Library library) {
        // Taken first, so that the first context, which is all that `slotrun run` uses, compiles nothing for later
        // ones.
        List<String> uncompiled = library.takeUncompiled();
        Value step = context.eval("python", "__import__('_slotrun_step')");
        step.invokeMember("compile_library", uncompiled.toArray());
        step.invokeMember("prepare");
        if (!job.isDone()) {
            step.invokeMember("rehearse");
        }
        return step.getMember("run");
    }

    private synchronized boolean begin(Context context, Guard files, Mounts mounts) {
        if (!ended) {
            files.admit(mounts);
            guard = files;
            running = context;
        }
        return !ended;
    }

    private int run(Value step, Job next) {
        List<String> environment = next.request().env().entrySet().stream()
                .map(variable -> variable.getKey() + "=" + variable.getValue())
                .toList();
        PythonCall call = next.call();
        try {
            return step.execute(
                            call.kind().name(),
                            call.target(),
                            joined(call.arguments()),
                            joined(environment),
                            next.request().cwd().toString())
                    .asInt();
        } catch (PolyglotException error) {
            if (error.isExit()) {
                return error.getExitStatus() & 0xFF;
            }
            String line = error.isResourceExhausted() || error.isInternalError()
                    ? "GraalPy could not go on (%s); use the engine auto or cold, which run CPython\n"
                    : "%s\n";
            events.add(new Events.Log(
                    Stream.STDERR, line.formatted(error.getMessage()).getBytes(UTF_8)));
            return 1;
        }
    }

    /** Daemon threads may still be running. */
    private synchronized void finish(Guard files) {
        files.revoke();
        running = null;
    }

    private static String joined(List<String> words) {
        return words.isEmpty() ? "" : String.join("\0", words) + "\0";
    }

    private static void close(Context context) {
        try {
            context.close(true);
        } catch (PolyglotException | IllegalStateException error) {
            System.getLogger("dev.slotrun").log(Level.DEBUG, "closing a GraalPy context: " + error);
        }
    }
}
