package dev.slotrun.artifacts;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the files that an import takes from a folder, and everything that is wrong with it. Reads no content. */
final class FolderScan {
    /** Real paths, by key. */
    final SortedMap<String, Path> files = new TreeMap<>(PlainPaths.ORDER);

    final List<String> problems = new ArrayList<>();

    @Nullable
    Path manifest;

    private final Path root;
    private final ArtifactLimits limits;
    private final Set<Path> ancestors = new HashSet<>();
    private final Deque<Level> levels = new ArrayDeque<>();
    private long entries;
    private long pathLength;

    private record Level(Path folder, String prefix, Iterator<Path> children, Set<String> keys) {}

    FolderScan(Path folder, ArtifactLimits limits) throws IOException {
        this.root = folder.toRealPath();
        this.limits = limits;
        enter(root, "");
        while (!levels.isEmpty()) {
            if (levels.element().children().hasNext()) {
                scanNext(levels.element());
            } else {
                ancestors.remove(levels.pop().folder());
            }
        }
    }

    private void enter(Path folder, String prefix) throws IOException {
        List<Path> children;
        try (Stream<Path> listing = Files.list(folder)) {
            children = listing.limit(limits.entries() + 1).sorted().toList();
        } catch (UncheckedIOException failure) {
            throw failure.getCause();
        }
        entries += children.size();
        limits.requireEntries(entries);
        ancestors.add(folder);
        levels.push(new Level(folder, prefix, children.iterator(), new HashSet<>()));
    }

    private void scanNext(Level level) throws IOException {
        Path child = level.children().next();
        String name = child.getFileName().toString();
        String path = level.prefix() + name;
        if (FolderRules.isSkipped(name) && !path.equals(Manifest.NAME)) {
            return;
        }
        pathLength += path.length();
        limits.requirePathLength(pathLength);
        Optional<String> problem = PlainPaths.problem(FolderRules.key(path));
        if (problem.isPresent()) {
            refuse(path, problem.get());
        } else if (!level.folder().resolve(name).equals(child)) {
            refuse(path, "has a name that is not UTF-8; rename it");
        } else if (!level.keys().add(FolderRules.key(name))) {
            refuse(path, "has a twin that differs only in Unicode normalisation (NFC); rename one");
        } else {
            try {
                visit(child, path);
            } catch (AccessDeniedException _) {
                refuse(path, "cannot be read; check its permissions");
            }
        }
    }

    private void visit(Path entry, String path) throws IOException {
        Path real = Files.isSymbolicLink(entry) ? follow(entry, path) : entry;
        if (real == null) {
            return;
        }
        BasicFileAttributes attributes = Files.readAttributes(real, BasicFileAttributes.class, NOFOLLOW_LINKS);
        if (ancestors.contains(real)) {
            refuse(path, "is a link that loops; remove it");
        } else if (attributes.isDirectory()) {
            if (!path.equals(Manifest.NAME)) {
                enter(real, path + "/");
            }
        } else if (!attributes.isRegularFile()) {
            refuse(path, "is a special file, such as a pipe, a socket or a device; remove it");
        } else if (!Files.isReadable(real)) {
            throw new AccessDeniedException(path);
        } else if (path.equals(Manifest.NAME)) {
            manifest = real;
        } else {
            files.put(FolderRules.key(path), real);
            limits.requireFiles(files.size());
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
