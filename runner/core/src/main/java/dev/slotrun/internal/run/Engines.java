package dev.slotrun.internal.run;

import dev.slotrun.Engine;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.internal.site.Settings;
import dev.slotrun.internal.site.Site;
import dev.slotrun.spi.LauncherLine;
import java.io.IOException;
import java.lang.System.Logger.Level;
import org.jspecify.annotations.Nullable;

/** A runner's engines. Each is opened by its first command. Thread-safe. */
public final class Engines implements AutoCloseable {
    private final Settings settings;
    private volatile @Nullable CPython cpython;
    private volatile @Nullable Execution embedded;
    private volatile @Nullable RunnerException lastOutage;
    private boolean closed;

    public Engines(Settings settings) {
        this.settings = settings;
    }

    public void requireAllowed(Engine engine) {
        if (engine == Engine.GRAALPY && !settings.allowGraalpy()) {
            throw new RunnerException(
                    Reason.ENGINE_FORBIDDEN,
                    "the graalpy engine runs a step inside the service's own JVM, so it is off; start the service with "
                            + "--allow-graalpy, or use the engine auto or cold");
        }
    }

    public Execution of(Engine engine) {
        Execution open = embedded;
        return engine != Engine.GRAALPY ? cpython().execution() : open != null ? open : openEmbedded();
    }

    public LauncherLine launcher() {
        return cpython().launcher();
    }

    public Runner.WarmMemory warmMemory() {
        CPython open = cpython;
        return open == null ? new Runner.WarmMemory(0, 0, 0) : open.bases().memory();
    }

    @Override
    public synchronized void close() {
        closed = true;
        try (Execution _ = cpython == null ? null : cpython.execution();
                Execution _ = embedded) {
            cpython = null;
            embedded = null;
        } catch (IOException | RuntimeException error) {
            System.getLogger("dev.slotrun").log(Level.WARNING, "cannot remove scratch: " + error);
        }
    }

    private CPython cpython() {
        CPython open = cpython;
        return open != null ? open : openCpython(lastOutage);
    }

    private synchronized Execution openEmbedded() {
        requireOpen();
        if (embedded == null) {
            embedded = Embedded.open(settings, withSlots());
        }
        return embedded;
    }

    private void requireOpen() {
        if (closed) {
            throw new RunnerException(Reason.CLOSED, "the runner is closed; make a new one");
        }
    }

    /** Whoever stood behind an attempt that met an outage has waited through that already. */
    private synchronized CPython openCpython(@Nullable RunnerException outageBefore) {
        requireOpen();
        if (cpython != null) {
            return cpython;
        }
        RunnerException outage = lastOutage;
        if (outage != null && !outage.equals(outageBefore)) {
            throw new RunnerException(Reason.OUTAGE, String.valueOf(outage.getMessage()), outage);
        }
        try {
            cpython = CPython.open(settings);
            return cpython;
        } catch (RunnerException refusal) {
            lastOutage = refusal.reason() == Reason.OUTAGE ? refusal : null;
            throw refusal;
        }
    }

    /** In a service, a user has one slot whichever engine runs the step. */
    private @Nullable Site withSlots() {
        if (settings.launcherSocket() != null) {
            return of(Engine.AUTO).site();
        }
        try {
            return settings.docsDir() == null ? null : of(Engine.AUTO).site();
        } catch (RunnerException noCpython) {
            return null;
        }
    }
}
