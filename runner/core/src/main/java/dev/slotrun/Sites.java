package dev.slotrun;

import dev.slotrun.RunnerException.Reason;
import dev.slotrun.internal.launcher.LauncherBackend;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** A runner's two sites, for CPython and for GraalPy. Each is opened by its first command. Thread-safe. */
final class Sites implements AutoCloseable {
    private final Runner.Settings settings;
    private volatile @Nullable Site cpython;
    private volatile @Nullable Site embedded;
    private volatile @Nullable RunnerException lastOutage;
    private boolean closed;

    Sites(Runner.Settings settings) {
        this.settings = settings;
    }

    void requireAllowed(Engine engine) {
        if (engine == Engine.GRAALPY && !settings.allowGraalpy()) {
            throw new RunnerException(
                    Reason.ENGINE_FORBIDDEN,
                    "the graalpy engine runs a step inside the service's own JVM, so it is off; start the service with "
                            + "--allow-graalpy, or use the engine auto or cold");
        }
    }

    Site of(Engine engine) {
        Site open = engine == Engine.GRAALPY ? embedded : cpython;
        return open != null ? open : open(engine, lastOutage);
    }

    Runner.WarmMemory warmMemory() {
        Site open = cpython;
        return open != null && open.backend() instanceof LauncherBackend launcher
                ? launcher.workers().bases().memory()
                : new Runner.WarmMemory(0, 0, 0);
    }

    @Override
    public synchronized void close() throws IOException {
        closed = true;
        try (Site _ = cpython;
                Site _ = embedded) {
            cpython = null;
            embedded = null;
        }
    }

    /** {@code outageBefore} is the last one as of before the wait for the lock. */
    private synchronized Site open(Engine engine, @Nullable RunnerException outageBefore) {
        if (closed) {
            throw new RunnerException(Reason.CLOSED, "the runner is closed; make a new one");
        }
        Site open = engine == Engine.GRAALPY ? embedded : cpython;
        if (open == null && engine == Engine.GRAALPY) {
            open = Embedded.open(settings, withSlots());
            embedded = open;
        } else if (open == null) {
            open = openCpython(outageBefore);
            cpython = open;
        }
        return open;
    }

    /** Whoever stood behind an attempt that met an outage has waited through that already. */
    private Site openCpython(@Nullable RunnerException outageBefore) {
        RunnerException outage = lastOutage;
        if (outage != null && !outage.equals(outageBefore)) {
            throw new RunnerException(Reason.OUTAGE, String.valueOf(outage.getMessage()), outage);
        }
        try {
            return Site.open(settings);
        } catch (RunnerException refusal) {
            lastOutage = refusal.reason() == Reason.OUTAGE ? refusal : null;
            throw refusal;
        }
    }

    /** In a service, a user has one slot whichever engine runs the step. */
    private @Nullable Site withSlots() {
        if (settings.launcherSocket() != null) {
            return of(Engine.AUTO);
        }
        try {
            return settings.docsDir() == null ? null : of(Engine.AUTO);
        } catch (RunnerException noCpython) {
            return null;
        }
    }
}
