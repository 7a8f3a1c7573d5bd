package dev.slotrun.internal.run;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.Cancellation;
import dev.slotrun.Command;
import dev.slotrun.Exit;
import dev.slotrun.LogListener;
import dev.slotrun.RunnerException;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Posix;
import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.internal.Facades;
import dev.slotrun.internal.command.Report;
import dev.slotrun.internal.plan.Snapshot;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;

/**
 * One command's copy of a database. A slot may have written the database, so SQLite reads it confined, in that
 * command's turn. Closing this removes the copy.
 */
final class DatabaseCopy implements AutoCloseable {
    private static final String SCRIPT = Text.resource(DatabaseCopy.class, "snapshot.py");
    private static final List<String> ENDINGS = List.of("", "-wal", "-shm", "-journal");
    private static final Duration PATIENCE = Duration.ofMinutes(10);

    private final Snapshot planned;
    private final Path file;

    DatabaseCopy(Snapshot planned, String commandId) {
        this.planned = planned;
        file = planned.folder().resolve("db-" + commandId + ".sqlite");
    }

    Path make(Execution execution, String user, Cancellation stop) throws IOException {
        Path folder = Objects.requireNonNull(planned.database().getParent());
        if (execution.site().host().slots()) {
            int group = execution.site().host().group();
            openIfPrivate(folder, group);
            for (String ending : ENDINGS) {
                openIfPrivate(Path.of(planned.database() + ending), group);
            }
        }
        Command copying = Command.source(SCRIPT)
                .user(user)
                .allowRead(folder)
                .allowWrite(planned.folder())
                .env("SOURCE", planned.database().toString())
                .env("TARGET", file.toString())
                .timeout(PATIENCE)
                .build();
        Report report;
        try {
            report = execution.run(Facades.inner(copying), new LogCapture(LogListener.NONE), stop, new Stopwatch());
        } catch (RunnerException refused) {
            throw switch (refused.reason()) {
                case INVALID, WRITE_PATH, UNREACHABLE -> Snapshot.refusal(String.valueOf(refused.getMessage()));
                default -> refused;
            };
        }
        if (report.exit() instanceof Exit.Cancelled) {
            throw new InterruptedIOException("the command was cancelled");
        }
        if (!report.exit().equals(new Exit.Code(0))) {
            String why = report.stderr()
                    .text()
                    .lines()
                    .findFirst()
                    .orElse(report.exit().toString());
            throw Snapshot.refusal(
                    "cannot copy %s (%s); check that it is an SQLite database that slots can read, and is not locked"
                            .formatted(planned.database(), why));
        }
        return file;
    }

    @Override
    public void close() {
        try (Descriptor folder = Descriptor.openFolder(planned.folder())) {
            for (String ending : ENDINGS) {
                folder.remove(file.getFileName() + ending);
            }
        } catch (IOException goneOrClosed) {
            // The command has made the copy its own.
        }
    }

    /** Only the service's own, and only what no group writes. A command still needs a grant. */
    @TrustedPaths(LOOKS)
    private static void openIfPrivate(Path path, int group) throws IOException {
        try {
            FileStatus status = FileStatus.of(path, NOFOLLOW_LINKS);
            if (status.uid() == Posix.uid() && (status.mode() & 026) == 0) {
                Descriptor.letGroupRead(path, group);
            }
        } catch (NoSuchFileException absent) {
            // Most of them are, most of the time.
        }
    }
}
