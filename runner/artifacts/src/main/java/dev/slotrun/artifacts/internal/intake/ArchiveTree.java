package dev.slotrun.artifacts.internal.intake;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import com.google.common.jimfs.Configuration;
import com.google.common.jimfs.Jimfs;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.base.Tab;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.PlainPaths;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileSystem;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.commons.io.function.IORunnable;
import org.jspecify.annotations.Nullable;

/**
 * An archive's names and links, unpacked into a file system in memory, where no link can reach the host. From there it
 * is imported as any folder is. The content goes to the intake.
 */
@TrustedPaths(OWN)
final class ArchiveTree implements Members, Closeable {
    /** What an entry takes here, in the scan and in the intake, beside its name. */
    private static final int HEAP_AN_ENTRY = 1024;

    final List<String> problems = new ArrayList<>();

    private final FileSystem memory = Jimfs.newFileSystem(Configuration.unix());
    /** Unguessable, so that a link that leaves it cannot come back. */
    private final Path root = memory.getPath("/" + UUID.randomUUID());

    private final Map<Path, Blob> blobs = new HashMap<>();
    private final Queue<IORunnable> noted = new ArrayDeque<>();
    private final Intake intake;
    private final Bounds limits;
    private long entries;
    private long files;
    private long pathLength;
    private Path lastParent = root;

    ArchiveTree(Intake intake, Bounds limits) throws IOException {
        this.intake = intake;
        this.limits = limits;
        Files.createDirectory(root);
    }

    Blob blobAt(Path file) {
        return Objects.requireNonNull(blobs.get(file));
    }

    @Override
    public void addFile(String name, InputStream content, long size, boolean executable) throws IOException {
        countFile(name);
        intake.expect(size);
        // Even a refused file is read, so that what it unpacks to counts against the limit.
        Blob blob = intake.add(content, executable);
        note(name, () -> placeFile(name, blob));
    }

    @Override
    public void addHardLink(String name, String target) {
        countFile(name);
        // The limit on paths does not count this one, which is an earlier file's.
        Tab.add(2L * target.length());
        note(name, () -> {
            String path = withoutDot(target);
            Blob blob = PlainPaths.problem(path).isPresent() ? null : blobs.get(root.resolve(path));
            if (blob == null) {
                report(name, "is a hard link to no earlier file of the archive; remove it");
            } else {
                placeFile(name, blob);
            }
        });
    }

    @Override
    public void addSymbolicLink(String name, String target) {
        if (target.isEmpty() || target.indexOf(0) >= 0) {
            refuse(name, "is a link that dangles; remove it");
            return;
        }
        count(0, target.length());
        note(name, () -> {
            Path place = place(name, false);
            if (place != null) {
                Files.createSymbolicLink(place, memory.getPath(target));
            }
        });
    }

    @Override
    public void addFolder(String name) {
        String path = name.endsWith("/") ? name.substring(0, name.length() - 1) : name;
        note(path, () -> {
            Path place = path.equals(".") || path.isEmpty() ? null : place(path, true);
            if (place != null) {
                Files.createDirectories(place);
            }
        });
    }

    @Override
    public void refuse(String name, String problem) {
        note(name, () -> report(name, problem));
    }

    /** Places what was added. That costs the most, so it waits until the whole archive has been counted. */
    void layOut() throws IOException {
        for (IORunnable next; (next = noted.poll()) != null; ) {
            next.run();
        }
    }

    /** The root, or the folder with an {@code artifact.toml} that was packed by its name and is all that is here. */
    Path top() throws IOException {
        for (Path folder = root; Files.isDirectory(folder, NOFOLLOW_LINKS); ) {
            if (Files.isRegularFile(folder.resolve(Manifest.NAME))) {
                return folder;
            }
            try (Stream<Path> listed = Files.list(folder)) {
                List<Path> inside = listed.filter(entry -> isCounted(String.valueOf(entry.getFileName())))
                        .limit(2)
                        .toList();
                if (inside.size() != 1) {
                    break;
                }
                folder = inside.getFirst();
            }
        }
        return root;
    }

    /** Whether a file of this name counts against the limit on files. */
    static boolean isCounted(String name) {
        return !FolderRules.liesInSkipped(name) && !FolderRules.isFromFinder(name);
    }

    @Override
    public void close() throws IOException {
        memory.close();
    }

    private void note(String name, IORunnable placing) {
        count(1, withoutDot(name).length());
        noted.add(placing);
    }

    private void report(String name, String problem) {
        problems.add(PlainPaths.quote(withoutDot(name)) + " " + problem);
    }

    private void placeFile(String name, Blob blob) throws IOException {
        Path place = place(name, false);
        if (place != null) {
            blobs.put(Files.createFile(place), blob);
        }
    }

    /** Makes the entry's parents. Null if it is refused. */
    private @Nullable Path place(String name, boolean isFolder) throws IOException {
        String path = withoutDot(name);
        Optional<String> problem = PlainPaths.problem(path);
        if (problem.isPresent()) {
            report(name, problem.get());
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
            report(name, "lies below an entry that is a file or a link, not a folder; rename one");
            return null;
        }
        if (Files.exists(place, NOFOLLOW_LINKS) && !(isFolder && Files.isDirectory(place, NOFOLLOW_LINKS))) {
            report(name, "is in the archive twice, or as both a file and a folder; keep one");
            return null;
        }
        count(missing, 0);
        if (missing > 0) {
            Files.createDirectories(parent);
        }
        lastParent = parent;
        return place;
    }

    private void countFile(String name) {
        if (isCounted(name)) {
            limits.requireFiles(++files);
        }
    }

    private void count(int more, int characters) {
        entries += more;
        pathLength += characters;
        limits.requireEntries(entries);
        limits.requirePathLength(pathLength);
        Tab.add((long) more * HEAP_AN_ENTRY + 4L * characters);
    }

    /** {@code tar -C folder .} starts every name so. */
    private static String withoutDot(String name) {
        return name.startsWith("./") ? name.substring(2) : name;
    }
}
