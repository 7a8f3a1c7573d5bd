package dev.slotrun.graalpy.internal;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.Cancellation;
import dev.slotrun.Exit;
import dev.slotrun.Limits;
import dev.slotrun.LogListener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.graalpy.internal.files.Memory;
import dev.slotrun.graalpy.internal.files.Mounts;
import dev.slotrun.spi.Backend;
import dev.slotrun.spi.Ended;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.spi.PythonCall;
import dev.slotrun.spi.SlotRequest;
import dev.slotrun.staging.Remains;
import dev.slotrun.staging.RunArea;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileSystem;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;

/** Runs requests in fresh GraalPy contexts. All that it stages lies in memory. */
final class GraalPyBackend implements Backend {
    private final LauncherInfo info;
    private final List<Path> privatePaths;
    private final Interpreters interpreters = new Interpreters();
    private final FileSystem scratch = Memory.create(Long.MAX_VALUE);
    private final RunArea area;

    @TrustedPaths(OWN)
    GraalPyBackend(LauncherInfo info, List<Path> privatePaths) throws IOException {
        this.info = info;
        this.privatePaths = List.copyOf(privatePaths);
        area = RunArea.create(Files.createDirectories(Memory.at(scratch, Memory.name("/slot/run"))));
        interpreters.replenish();
    }

    @Override
    public RunArea area() {
        return area;
    }

    @Override
    public Ended run(
            SlotRequest request, Limits limits, Duration timeout, LogListener logs, Cancellation cancellation) {
        try (FileSystem temp = Memory.create((long) Objects.requireNonNull(limits.tmpMb()) << 20);
                Run run = new Run(timeout, logs, request.joinsStreams(), cancellation)) {
            Mounts mounts = Mounts.of(request, info, privatePaths, temp);
            Exit exit = new Exit.Code(0);
            for (SlotRequest.Call call : request.calls()) {
                if (exit.equals(new Exit.Code(0))) {
                    exit = run.call(interpreters.take(), PythonCall.parse(call.argv()), request, mounts);
                }
            }
            return new Ended(exit, "graalpy", false);
        } catch (IOException inMemory) {
            throw new UncheckedIOException(inMemory);
        }
    }

    @Override
    public void finished(Remains remains) {
        remains.close();
        interpreters.replenish();
    }

    @Override
    public void reopen(Path path, int owner) {
        // Whatever a step makes belongs to this process, or this process is root.
    }

    @Override
    public void close() throws IOException {
        interpreters.close();
        try (scratch) {
            area.close();
        }
    }
}
