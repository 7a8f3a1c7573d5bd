package dev.slotrun.staging;

import dev.slotrun.staging.Collected.Nothing;
import dev.slotrun.staging.Collected.Refused;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Collects {@code result.json} on Linux, trusting nothing about it. Thread-safe; a runner has one. */
public final class ResultCollector implements AutoCloseable {
    private final int maxBytes;
    private final WriteEvents writes = new WriteEvents();
    private final Overlaps overlaps = new Overlaps();

    public ResultCollector(int maxBytes) {
        this.maxBytes = maxBytes;
    }

    /**
     * Who a command is.
     *
     * @param id its {@link Scratch#id()}
     * @param asOwner whether it sees the files of the output folder's owner as its own
     */
    public record Writer(String id, int uid, int gid, boolean asOwner) {}

    /** Notes what the folder holds before the command starts. The path has no link in it; it need not exist. */
    public Watch watch(Path folder, Writer writer, Reopener reopener) {
        return new Watch(folder, writer, reopener);
    }

    @Override
    public void close() {
        writes.close();
    }

    /** A file that was there before. It is held open, so that no new file can get its inode number. */
    private record Earlier(Descriptor file, FileStatus status, WriteEvents.@Nullable Watch writes) {
        boolean is(FileStatus now) {
            boolean stampsMoved = now.modifiedNanos() != status.modifiedNanos() || now.size() != status.size();
            return now.identity().equals(status.identity()) && (writes == null || !writes.sawWrite(stampsMoved));
        }
    }

    /** One command's output folder, from before its start until after its end. */
    public final class Watch implements AutoCloseable {
        private final Path path;
        private final Writer writer;
        private final Reopener reopener;
        private final long startedNanos = TimeUnit.MILLISECONDS.toNanos(System.currentTimeMillis());
        private @Nullable Descriptor folder;
        private Overlaps.@Nullable Stay stay;
        private @Nullable Earlier earlier;

        private Watch(Path path, Writer writer, Reopener reopener) {
            this.path = path;
            this.writer = writer;
            this.reopener = reopener;
            try {
                folder = Descriptor.open(path);
                stay = overlaps.enter(folder, folder.status().identity());
                Descriptor file = openResult(folder);
                FileStatus status = file.status();
                earlier = new Earlier(file, status, status.isFile() ? writes.watch(file) : null);
            } catch (IOException absent) {
                // The command may make the folder itself; anything else shows again when it is collected.
            }
        }

        /** Call once the command's whole process tree is dead. */
        public Collected collect() {
            try (Descriptor now = Descriptor.open(path)) {
                FileStatus status = now.status();
                if (!status.isFolder()
                        || (folder != null && !folder.status().identity().equals(status.identity()))) {
                    return folderChanged();
                }
                if (stay == null) {
                    stay = overlaps.enter(now, status.identity());
                }
                return collectFrom(now, status, stay);
            } catch (NoSuchFileException missing) {
                return folder == null ? new Nothing() : folderChanged();
            } catch (AccessDeniedException denied) {
                return new Refused("the service cannot read result.json in %s; leave its modes alone".formatted(path));
            } catch (IOException error) {
                return new Refused("cannot read result.json in %s: %s".formatted(path, error.getMessage()));
            }
        }

        /** Removes what the helper was writing when the command was killed. */
        public void removeDrafts() {
            if (folder == null || !Files.isDirectory(folder.path())) {
                return;
            }
            try (DirectoryStream<Path> drafts =
                    Files.newDirectoryStream(folder.path(), ".result-" + writer.id() + "-*")) {
                for (Path draft : drafts) {
                    Files.deleteIfExists(draft);
                }
            } catch (IOException closed) {
                // The folder is the caller's, and the command closed it to the service.
            }
        }

        private Collected collectFrom(Descriptor current, FileStatus folderStatus, Overlaps.Stay during)
                throws IOException {
            try (Descriptor file = openResult(current)) {
                FileStatus status = file.status();
                if (earlier != null && earlier.is(status)) {
                    return new Nothing();
                }
                if (!status.isFile()) {
                    return new Refused("result.json is %s; write a regular file".formatted(status.kind()));
                }
                if (!couldRead(status, folderStatus)) {
                    return new Refused("result.json is a file that the command could not read itself; write a new one");
                }
                Collected content = read(file, status);
                return isOwn(file, during)
                        ? content
                        : new Refused("result.json may be the work of another command that used this folder at the "
                                + "same time; give each command its own STEP_OUTPUT_DIR");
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

        private boolean couldRead(FileStatus file, FileStatus folderStatus) {
            boolean owns = file.uid() == writer.uid() || (writer.asOwner() && file.uid() == folderStatus.uid());
            return (file.mode() & (owns ? 0400 : file.gid() == writer.gid() ? 040 : 04)) != 0;
        }

        /** Asked after the read, so that a write during it counts too. */
        private boolean isOwn(Descriptor file, Overlaps.Stay during) throws IOException {
            boolean shared = during.wasShared();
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
            return new Refused("the output folder %s was removed or replaced; leave it in place".formatted(path));
        }

        @Override
        public void close() {
            if (earlier != null) {
                if (earlier.writes() != null) {
                    earlier.writes().close();
                }
                earlier.file().close();
            }
            if (stay != null) {
                stay.close();
            }
            if (folder != null) {
                folder.close();
            }
        }
    }
}
