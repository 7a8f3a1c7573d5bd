package dev.slotrun.internal.launcher;

import dev.slotrun.Cancellation;
import dev.slotrun.Limits;
import dev.slotrun.LogListener;
import dev.slotrun.spi.Backend;
import dev.slotrun.spi.Ended;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.spi.SlotRequest;
import dev.slotrun.staging.Remains;
import dev.slotrun.staging.RunArea;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** The warm and cold engines: a launcher and its waiting workers. */
public record LauncherBackend(Launcher launcher, Workers workers) implements Backend {
    @Override
    public LauncherInfo info() {
        return launcher.info();
    }

    @Override
    public RunArea area() {
        return launcher.area();
    }

    @Override
    public List<Path> privatePaths() {
        return launcher.privatePaths();
    }

    @Override
    public Ended run(
            SlotRequest request, Limits limits, Duration timeout, LogListener logs, Cancellation cancellation) {
        return workers.run(request, limits, timeout, logs, cancellation);
    }

    @Override
    public void finished(boolean usedSpare, Remains remains) {
        workers.finished(remains);
    }

    @Override
    public void reopen(Path path, int owner) throws IOException {
        launcher.reopen(path, owner);
    }

    @Override
    public void close() throws IOException {
        workers.close();
        launcher.close();
    }
}
