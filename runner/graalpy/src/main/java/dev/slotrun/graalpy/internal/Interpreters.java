package dev.slotrun.graalpy.internal;

import dev.slotrun.graalpy.internal.files.Library;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import org.graalvm.polyglot.Engine;
import org.jspecify.annotations.Nullable;

/** Keeps a few interpreters waiting, all on one engine, through which they share parsed code. Thread-safe. */
final class Interpreters implements AutoCloseable {
    private static final int MAX_SPARES = 4;

    private final Deque<Interpreter> spares = new ArrayDeque<>();
    private final Object starting = new Object();
    private @Nullable Shared shared;
    private int alive;
    private boolean closed;

    /** What outlives a step. No step can write to either. */
    record Shared(Engine engine, Library library) {}

    /** The one that has been preparing for longest. */
    synchronized Interpreter take() {
        return spares.isEmpty() ? start() : spares.remove();
    }

    /** One spare for each command that ends keeps as many waiting as have run at once. */
    synchronized void replenish() {
        if (!closed && spares.size() < MAX_SPARES) {
            spares.add(start());
        }
    }

    /** Does not wait: the last interpreter to end closes the engine. */
    @Override
    public synchronized void close() {
        closed = true;
        spares.forEach(Interpreter::end);
        spares.clear();
        closeEngineIfUnused();
    }

    /** Slow the first time, so only an interpreter's own thread asks. */
    Shared shared() throws IOException {
        synchronized (starting) {
            if (shared == null) {
                Library library = new Library();
                Engine engine = Engine.newBuilder("python")
                        .option("engine.WarnInterpreterOnly", "false")
                        .useSystemProperties(false)
                        .logHandler(new Unlogged())
                        .build();
                shared = new Shared(engine, library);
            }
            return shared;
        }
    }

    synchronized void ended() {
        alive--;
        closeEngineIfUnused();
    }

    /** Truffle's own handler prints a stack trace if the JVM exits while the engine is closing. */
    private static final class Unlogged extends Handler {
        @Override
        public void publish(LogRecord ignored) {}

        @Override
        public void flush() {}

        @Override
        public void close() {}
    }

    private Interpreter start() {
        alive++;
        return Interpreter.start(this);
    }

    private void closeEngineIfUnused() {
        if (closed && alive == 0) {
            synchronized (starting) {
                if (shared != null) {
                    shared.engine().close(true);
                    shared = null;
                }
            }
        }
    }
}
