package dev.slotrun.artifacts.internal.intake;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the files that an import takes from a folder, and everything that is wrong with it. Reads no content. A walk
 * follows no link, so the folder behind one gets a walk of its own.
 */
@TrustedPaths({CALLERS, OWN})
final class FolderScan {
    /** Real paths, by key. */
    final SortedMap<String, Path> files = new TreeMap<>(PlainPaths.ORDER);

    /** The folders' keys. */
    final Set<String> folders = new HashSet<>();

    final List<String> problems = new ArrayList<>();

    @Nullable
    Path manifest;

    private final Path root;
    private final Bounds limits;
    private final boolean keepsMacFiles;
    private final Queue<Branch> branches = new ArrayDeque<>();
    private final Set<String> keys = new HashSet<>();
    private long entries;
    private long pathLength;

    /** A real folder, with the path that it has in the import, and the real places of the links that led to it. */
    private record Branch(Path folder, String prefix, List<Path> links) {}

    FolderScan(Path folder, Bounds limits, boolean keepsMacFiles) throws IOException {
        this.keepsMacFiles = keepsMacFiles;
        this.root = folder.toRealPath();
        this.limits = limits;
        branches.add(new Branch(root, "", List.of()));
        while (!branches.isEmpty()) {
            walk(branches.remove());
        }
    }

    private void walk(Branch branch) throws IOException {
        // A path is refused for its length before the walk is too deep.
        var most = new UntrustedTree.Limits(Integer.MAX_VALUE, limits.entries() - entries, 0);
        try (Descriptor top = Descriptor.open(branch.folder())) {
            new UntrustedTree(top, most, Reopener.NONE).walk(entry -> visit(branch, entry));
        } catch (UntrustedTree.TooLarge _) {
            throw limits.tooManyEntries();
        }
    }

    private boolean visit(Branch branch, UntrustedTree.Entry entry) throws IOException {
        entries++;
        String path = branch.prefix() + entry.path();
        if ((FolderRules.isSkipped(entry.name()) && !path.equals(Manifest.NAME))
                || (!keepsMacFiles && FolderRules.isFromFinder(entry.name()))) {
            return false;
        }
        pathLength += path.length();
        limits.requirePathLength(pathLength);
        String key = FolderRules.key(path);
        Optional<String> problem = PlainPaths.problem(key);
        if (problem.isPresent()) {
            refuse(path, problem.get());
        } else if (!entry.hasTextName()) {
            refuse(path, "has a name that is not UTF-8; rename it");
        } else if (!keys.add(key)) {
            refuse(path, "has a twin that differs only in Unicode normalisation (NFC); rename one");
        } else if (entry.status().isLink()) {
            takeLink(branch, entry.descriptor().name(), path, key);
        } else {
            return take(entry.descriptor().name(), entry.status(), path, key);
        }
        return false;
    }

    /** Answers whether it is a folder to go into. */
    private boolean take(Path real, FileStatus status, String path, String key) {
        if (status.isFolder() && path.equals(Manifest.NAME)) {
            return false;
        } else if (!status.isFolder() && !status.isFile()) {
            refuse(path, "is a special file, such as a pipe, a socket or a device; remove it");
        } else if (!Files.isReadable(real) || (status.isFolder() && !Files.isExecutable(real))) {
            refuse(path, "cannot be read; check its permissions");
        } else if (status.isFolder()) {
            folders.add(key);
            return true;
        } else if (path.equals(Manifest.NAME)) {
            manifest = real;
        } else {
            files.put(key, real);
            limits.requireFiles(files.size());
        }
        return false;
    }

    private void takeLink(Branch branch, Path link, String path, String key) throws IOException {
        Path real = follow(link, path);
        if (real == null) {
            return;
        }
        List<Path> links =
                Stream.concat(branch.links().stream(), Stream.of(link)).toList();
        if (links.stream().anyMatch(place -> place.startsWith(real))) {
            refuse(path, "is a link that loops; remove it");
        } else if (take(real, FileStatus.of(real, NOFOLLOW_LINKS), path, key)) {
            branches.add(new Branch(real, path + "/", links));
        }
    }

    private @Nullable Path follow(Path link, String path) throws IOException {
        boolean leaves;
        try {
            Path real = link.toRealPath();
            if (real.startsWith(root)) {
                return real;
            }
            leaves = true;
        } catch (NoSuchFileException | AccessDeniedException _) {
            leaves = !link.resolveSibling(Files.readSymbolicLink(link))
                    .normalize()
                    .startsWith(root);
        } catch (IOException _) { // too many levels of links, or a file where a folder should be
            refuse(path, "is a link that loops or dangles; remove it");
            return null;
        }
        refuse(
                path,
                leaves ? "is a link that leaves the folder; copy the file in" : "is a link that dangles; remove it");
        return null;
    }

    private void refuse(String path, String problem) {
        problems.add(PlainPaths.quote(path) + " " + problem);
    }
}
