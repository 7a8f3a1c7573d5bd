package dev.slotrun.staging.internal.results;

import static dev.slotrun.base.TrustedPaths.Reason.PORTABLE;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.FileStatus;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.Collected;
import dev.slotrun.staging.Collected.Nothing;
import dev.slotrun.staging.ResultCollector;
import dev.slotrun.staging.ResultCollector.Writer;
import java.io.IOException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Collects with nothing but {@code java.nio}, so in memory and on any system. It knows an earlier result by its
 * identity, size and time, and sees only the overlaps of one runner.
 */
public final class PortableWatch implements ResultCollector.Watch {
    private final Path path;
    private final Writer writer;
    private final int maxBytes;
    private final Set<PortableWatch> open;
    private final @Nullable FileStatus folder;
    private final @Nullable FileStatus earlier;
    private volatile boolean shared;

    private PortableWatch(Path path, Writer writer, int maxBytes, Set<PortableWatch> open) {
        this.path = path;
        this.writer = writer;
        this.maxBytes = maxBytes;
        this.open = open;
        folder = statusIfAny(path);
        earlier = statusIfAny(path.resolve(Collected.FILE_NAME));
    }

    /** {@code open} holds the runner's watches, and is their lock. */
    public static PortableWatch start(Path path, Writer writer, int maxBytes, Set<PortableWatch> open) {
        PortableWatch watch = new PortableWatch(path, writer, maxBytes, open);
        synchronized (open) {
            for (PortableWatch other : open) {
                if (other.path.equals(path)) {
                    other.shared = true;
                    watch.shared = true;
                }
            }
            open.add(watch);
        }
        return watch;
    }

    @Override
    public Collected collect() {
        try {
            FileStatus now = FileStatus.of(path, NOFOLLOW_LINKS);
            return isInPlace(now) ? collectFrom(now) : ResultRules.folderChanged(path);
        } catch (NoSuchFileException missing) {
            return folder == null ? new Nothing() : ResultRules.folderChanged(path);
        } catch (IOException error) {
            return ResultRules.unreadable(path, error);
        }
    }

    @Override
    public void removeDrafts() {
        try {
            if (isInPlace(FileStatus.of(path, NOFOLLOW_LINKS))) {
                ResultRules.removeDrafts(path, writer);
            }
        } catch (IOException gone) {
            // Its drafts went with it.
        }
    }

    @Override
    public void close() {
        synchronized (open) {
            open.remove(this);
        }
    }

    @TrustedPaths(PORTABLE)
    private boolean isInPlace(FileStatus now) throws IOException {
        return now.isFolder()
                && (folder == null || folder.identity().equals(now.identity()))
                && path.toRealPath().equals(path.toRealPath(NOFOLLOW_LINKS));
    }

    private Collected collectFrom(FileStatus folderStatus) throws IOException {
        Path file = path.resolve(Collected.FILE_NAME);
        try {
            FileStatus status = FileStatus.of(file, NOFOLLOW_LINKS);
            if (earlier != null
                    && earlier.identity().equals(status.identity())
                    && earlier.modifiedNanos() == status.modifiedNanos()
                    && earlier.size() == status.size()) {
                return new Nothing();
            }
            Optional<Collected> refusal = ResultRules.refusalOf(status, folderStatus, writer);
            if (refusal.isPresent()) {
                return refusal.get();
            }
            Collected content = Collected.read(file, status.size(), maxBytes);
            return shared ? ResultRules.DISPUTED : content;
        } catch (NoSuchFileException none) {
            return new Nothing();
        }
    }

    private static @Nullable FileStatus statusIfAny(Path path) {
        try {
            return FileStatus.of(path, NOFOLLOW_LINKS);
        } catch (IOException absent) {
            return null;
        }
    }
}
