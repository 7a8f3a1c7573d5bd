package dev.slotrun.staging.internal.results;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Reopener;
import dev.slotrun.staging.Collected;
import dev.slotrun.staging.Collected.Nothing;
import dev.slotrun.staging.Remains;
import dev.slotrun.staging.ResultCollector;
import dev.slotrun.staging.ResultCollector.Writer;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Collects through descriptors, and knows an earlier result by its inode and the writes to it. */
public final class LinuxWatch implements ResultCollector.Watch {
    private final int maxBytes;
    private final Path path;
    private final Writer writer;
    private final Reopener reopener;
    private final Remains remains;
    private final long startedNanos = TimeUnit.MILLISECONDS.toNanos(System.currentTimeMillis());
    private @Nullable Descriptor folder;
    private final Overlaps.Stay stay;
    private @Nullable IOException firstLookFailed;
    private @Nullable Earlier earlier;

    /** A file that was there before. It is held open, so that no new file can get its inode number. */
    private record Earlier(Descriptor file, FileStatus status, WriteEvents.@Nullable Watch writes) {
        boolean is(FileStatus now) {
            boolean stampsMoved = now.modifiedNanos() != status.modifiedNanos() || now.size() != status.size();
            return now.identity().equals(status.identity()) && (writes == null || !writes.sawWrite(stampsMoved));
        }
    }

    public LinuxWatch(
            Path path,
            Writer writer,
            int maxBytes,
            Reopener reopener,
            Remains remains,
            Overlaps overlaps,
            WriteEvents writes) {
        this.maxBytes = maxBytes;
        this.remains = remains;
        this.path = path;
        this.writer = writer;
        this.reopener = reopener;
        stay = overlaps.enter(path);
        try {
            folder = Descriptor.open(path);
            stay.announceIn(folder);
            Descriptor file = openResult(folder);
            FileStatus status = file.status();
            earlier = new Earlier(file, status, status.isFile() ? writes.watch(file) : null);
        } catch (NoSuchFileException | NotDirectoryException absent) {
            // The command may make the folder itself.
        } catch (IOException error) {
            firstLookFailed = error;
        }
    }

    @Override
    public Collected collect() {
        try (Descriptor now = Descriptor.open(path)) {
            FileStatus status = now.status();
            if (!status.isFolder()
                    || (folder != null && !folder.status().identity().equals(status.identity()))) {
                return folderChanged();
            }
            stay.announceIn(now);
            return collectFrom(now, status);
        } catch (NoSuchFileException missing) {
            return folder == null ? new Nothing() : folderChanged();
        } catch (IOException error) {
            return ResultRules.unreadable(path, error);
        }
    }

    @Override
    public void removeDrafts() {
        if (folder != null) {
            ResultRules.removeDrafts(folder.path(), writer);
        }
    }

    private Collected collectFrom(Descriptor current, FileStatus folderStatus) throws IOException {
        try (Descriptor file = openResult(current)) {
            FileStatus status = file.status();
            if (earlier != null && earlier.is(status)) {
                return new Nothing();
            }
            if (firstLookFailed != null) {
                // It may be an earlier command's.
                throw firstLookFailed;
            }
            Optional<Collected> refusal = ResultRules.refusalOf(status, folderStatus, writer);
            if (refusal.isPresent()) {
                return refusal.get();
            }
            Collected content = read(file, status);
            return isOwn(file) ? content : ResultRules.DISPUTED;
        } catch (NoSuchFileException none) {
            return new Nothing();
        }
    }

    private Descriptor openResult(Descriptor current) throws IOException {
        try {
            return current.child(Collected.FILE_NAME);
        } catch (AccessDeniedException closed) {
            reopener.reopen(path, writer.uid());
            return current.child(Collected.FILE_NAME);
        }
    }

    private Collected read(Descriptor file, FileStatus status) throws IOException {
        try {
            return Collected.read(file.path(), status.size(), maxBytes);
        } catch (AccessDeniedException closed) {
            reopener.reopen(path.resolve(Collected.FILE_NAME), writer.uid());
            return Collected.read(file.path(), status.size(), maxBytes);
        }
    }

    /** Asked after the read, so that a write during it counts too. */
    private boolean isOwn(Descriptor file) throws IOException {
        boolean shared = stay.wasShared();
        FileStatus status = file.status();
        Optional<String> signer = Signature.writerOf(file, status);
        if (signer.isPresent() && signer.get().equals(writer.id())) {
            return true;
        }
        // An older signature came with a file that this command moved or copied here.
        if (signer.isPresent() && status.modifiedNanos() >= startedNanos) {
            return false;
        }
        if (shared && signer.isEmpty()) {
            Signature.markDisputed(file, status);
        }
        return !shared;
    }

    private Collected folderChanged() {
        return ResultRules.folderChanged(path);
    }

    @Override
    public void close() {
        if (earlier != null) {
            if (earlier.writes() != null) {
                earlier.writes().close();
            }
            remains.hold(earlier.file());
        }
        stay.close();
        if (folder != null) {
            folder.close();
        }
    }
}
