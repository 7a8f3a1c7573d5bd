package dev.slotrun.staging.internal.loads;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.FileTree;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A tree on disk, which one command at a time has, and which waits on a shelf in between. */
@TrustedPaths(OWN)
public final class TreeCopy {
    private static final Duration LONGEST_CLOCK_TICK = Duration.ofMillis(20);
    private static final String ROOT_ATTRIBUTES = "unix:fileKey,mode,gid";

    final long footprint;
    private final List<String> entries = new ArrayList<>();
    private Path place;
    private @Nullable Seal seal;

    /**
     * How the copy was before any command had it. The root has no change time to go by, since each rename sets it.
     *
     * @param time no entry changed later than this
     */
    private record Seal(FileTime time, Map<String, Object> root, long rootEntries) {}

    public TreeCopy(FileTree tree, Path place) {
        this.footprint = tree.footprint;
        this.place = place;
        entries.addAll(tree.folders);
        tree.files.forEach(file -> entries.add(file.path()));
    }

    int entryCount() {
        return entries.size();
    }

    public Path place() {
        return place;
    }

    public void moveTo(Path next) throws IOException {
        place = Files.move(place, next, ATOMIC_MOVE, REPLACE_EXISTING);
    }

    /**
     * Makes every later change show. Whatever alters a file, even its mode or its modification time, sets its change
     * time, and no process can set that back. A change within the clock's current tick would hide, so this waits it out.
     */
    public void seal() throws IOException {
        if (!place.getFileSystem().supportedFileAttributeViews().contains("unix")) {
            return;
        }
        FileTime written = touch();
        long deadline = System.nanoTime() + LONGEST_CLOCK_TICK.toNanos();
        while (touch().compareTo(written) <= 0) {
            if (System.nanoTime() - deadline > 0) {
                return; // Too coarse to tell, so the copy serves only once.
            }
            LockSupport.parkNanos(200_000);
        }
        seal = new Seal(written, Files.readAttributes(place, ROOT_ATTRIBUTES), countRootEntries());
    }

    public boolean isAsSealed() {
        Seal before = seal;
        try {
            if (before == null
                    || !Files.readAttributes(place, ROOT_ATTRIBUTES, NOFOLLOW_LINKS)
                            .equals(before.root())
                    || countRootEntries() != before.rootEntries()) {
                return false;
            }
            for (String entry : entries) {
                if (changeTime(place.resolve(entry)).compareTo(before.time()) > 0) {
                    return false;
                }
            }
            return true;
        } catch (IOException missingOrClosed) {
            return false;
        }
    }

    private FileTime touch() throws IOException {
        return changeTime(Files.setLastModifiedTime(place, FileTime.fromMillis(System.currentTimeMillis())));
    }

    private long countRootEntries() throws IOException {
        try (Stream<Path> children = Files.list(place)) {
            return children.count();
        }
    }

    private static FileTime changeTime(Path path) throws IOException {
        return (FileTime) Files.getAttribute(path, "unix:ctime", NOFOLLOW_LINKS);
    }
}
