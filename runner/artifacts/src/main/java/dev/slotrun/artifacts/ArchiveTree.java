package dev.slotrun.artifacts;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import com.google.common.jimfs.Configuration;
import com.google.common.jimfs.Jimfs;
import dev.slotrun.base.Tab;
import dev.slotrun.staging.PlainPaths;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileSystem;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * An archive's names and links, unpacked into a file system in memory, where no link can reach the host. From there it
 * is imported as any folder is. The content goes to the intake.
 */
final class ArchiveTree implements Closeable {
    /** What an entry takes here, in the scan and in the intake, beside its name. */
    private static final int HEAP_AN_ENTRY = 1024;

    final List<String> problems = new ArrayList<>();

    private final FileSystem memory = Jimfs.newFileSystem(Configuration.unix());
    /** Unguessable, so that a link that leaves it cannot come back. */
    final Path root = memory.getPath("/" + UUID.randomUUID());

    private final Map<Path, Blob> blobs = new HashMap<>();
    private final Intake intake;
    private final ArtifactLimits limits;
    private long entries;
    private long files;
    private long pathLength;
    private Path lastParent = root;

    ArchiveTree(Intake intake, ArtifactLimits limits) throws IOException {
        this.intake = intake;
        this.limits = limits;
        Files.createDirectory(root);
    }

    Blob blobAt(Path file) {
        return Objects.requireNonNull(blobs.get(file));
    }

    void addFile(String name, InputStream content, long size, boolean executable) throws IOException {
        intake.expect(size);
        // Even a refused file is read, so that what it unpacks to counts against the limit.
        add(name, intake.add(content, executable));
    }

    void addHardLink(String name, String target) throws IOException {
        String path = withoutDot(target);
        Blob blob = PlainPaths.problem(path).isPresent() ? null : blobs.get(root.resolve(path));
        if (blob == null) {
            refuse(name, "is a hard link to no earlier file of the archive; remove it");
        } else {
            add(name, blob);
        }
    }

    void addSymbolicLink(String name, String target) throws IOException {
        if (target.isEmpty() || target.indexOf(0) >= 0) {
            refuse(name, "is a link that dangles; remove it");
            return;
        }
        Path place = place(name, false);
        if (place != null) {
            count(0, target);
            Files.createSymbolicLink(place, memory.getPath(target));
        }
    }

    void addFolder(String name) throws IOException {
        String path = name.endsWith("/") ? name.substring(0, name.length() - 1) : name;
        if (path.equals(".")) {
            count(1, path);
            return;
        }
        Path place = place(path, true);
        if (place != null) {
            Files.createDirectories(place);
        }
    }

    void refuse(String name, String problem) {
        count(1, name);
        problems.add(PlainPaths.quote(withoutDot(name)) + " " + problem);
    }

    @Override
    public void close() throws IOException {
        memory.close();
    }

    private void add(String name, Blob blob) throws IOException {
        Path place = place(name, false);
        if (place != null) {
            if (!FolderRules.liesInSkipped(withoutDot(name))) {
                limits.requireFiles(++files);
            }
            blobs.put(Files.createFile(place), blob);
        }
    }

    /** Makes the entry's parents. Null if it is refused. */
    private @Nullable Path place(String name, boolean isFolder) throws IOException {
        String path = withoutDot(name);
        Optional<String> problem = PlainPaths.problem(path);
        if (problem.isPresent()) {
            refuse(name, problem.get());
            return null;
        }
        Path place = root.resolve(path);
        Path parent = Objects.requireNonNull(place.getParent());
        Path existing = parent;
        int missing = 0;
        while (!Files.exists(existing, NOFOLLOW_LINKS)) {
            existing = Objects.requireNonNull(existing.getParent());
            missing++;
        }
        if (!existing.equals(lastParent)
                && (!Files.isDirectory(existing, NOFOLLOW_LINKS)
                        || !existing.toRealPath().equals(existing))) {
            refuse(name, "lies below an entry that is a file or a link, not a folder; rename one");
            return null;
        }
        if (Files.exists(place, NOFOLLOW_LINKS) && !(isFolder && Files.isDirectory(place, NOFOLLOW_LINKS))) {
            refuse(name, "is in the archive twice, or as both a file and a folder; keep one");
            return null;
        }
        count(missing + 1, path);
        if (missing > 0) {
            Files.createDirectories(parent);
        }
        lastParent = parent;
        return place;
    }

    private void count(int more, String text) {
        entries += more;
        pathLength += text.length();
        limits.requireEntries(entries);
        limits.requirePathLength(pathLength);
        Tab.add((long) more * HEAP_AN_ENTRY + 4L * text.length());
    }

    /** {@code tar -C folder .} starts every name so. */
    private static String withoutDot(String name) {
        return name.startsWith("./") ? name.substring(2) : name;
    }
}
