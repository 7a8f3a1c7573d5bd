package dev.slotrun.internal.run;

import dev.slotrun.Outcome;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Growth;
import dev.slotrun.base.IoErrors;
import dev.slotrun.internal.command.CommandSpec.LogCopy;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Both streams of one command, whole, in a file of the caller's. A failure to write it never fails the command. */
final class LogFile implements AutoCloseable {
    private static final int MOST_HELD_BYTES = 256 << 10;

    private final Descriptor folder;
    private final Path path;
    private final long keptPast;
    private final long limit;
    private final ByteArrayOutputStream held = new ByteArrayOutputStream();
    private @Nullable OutputStream out;
    private @Nullable String error;
    private long total;

    /** {@code share} opens a new folder to slots. {@code limit} is the command's own on writes. */
    LogFile(LogCopy wanted, String commandId, long limit, Descriptor.Action share) {
        this.limit = limit;
        keptPast = wanted.bytes();
        path = wanted.isFolder() ? wanted.path().resolve("output-" + commandId + ".log") : wanted.path();
        try {
            folder = Descriptor.makeFolders(Objects.requireNonNull(path.getParent()), share);
        } catch (IOException refused) {
            throw refusal(path, refused);
        }
        try {
            if (!wanted.isFolder()) {
                // A new file, or the log would go wherever a link of this name leads.
                folder.remove(name());
                open();
            }
        } catch (IOException refused) {
            close();
            throw refusal(path, refused);
        }
    }

    void add(byte[] chunk) {
        total += chunk.length;
        if (error != null) {
            return;
        }
        try {
            if (out == null && total <= Math.min(keptPast, MOST_HELD_BYTES)) {
                held.writeBytes(chunk);
                return;
            }
            OutputStream file = out == null ? open() : out;
            if (total > limit) {
                error = "the log is over the command's limit on writes, %d MiB; print less, or raise write_mb"
                        .formatted(limit >> 20);
            } else {
                file.write(chunk);
            }
        } catch (IOException failed) {
            error = IoErrors.describe(failed);
        }
    }

    /** Null if the log was too short to be kept. */
    Outcome.@Nullable LogFile finish() {
        if (total > keptPast) {
            return new Outcome.LogFile(path, Optional.ofNullable(error));
        }
        try {
            if (out != null) {
                folder.remove(name());
            }
        } catch (IOException closed) {
            // The command has made the folder its own.
        }
        return null;
    }

    @Override
    public void close() {
        try (Descriptor _ = folder;
                OutputStream _ = out) {
            out = null;
        } catch (IOException failed) {
            // Nothing was buffered.
        }
    }

    private OutputStream open() throws IOException {
        OutputStream file = new Growth(Objects.requireNonNull(path.getParent()))
                .watch(Channels.newOutputStream(folder.create(name(), 0660)));
        out = file;
        held.writeTo(file);
        return file;
    }

    private String name() {
        return path.getFileName().toString();
    }

    private static RunnerException refusal(Path path, IOException cause) {
        return new RunnerException(
                Reason.INVALID,
                "cannot make the log %s (%s); choose another place".formatted(path, IoErrors.describe(cause)),
                cause);
    }
}
