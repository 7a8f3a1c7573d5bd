package dev.slotrun.temporal.internal.store;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * A folder's content, by relative path. Links are kept as links and never followed; pipes and sockets are left out.
 *
 * @param links from path to target
 */
public record Tree(List<String> folders, List<File> files, Map<String, String> links) {
    /** Bounds the size of the document that holds the tree. */
    private static final int MOST_INLINE_BYTES = 32 << 10;

    public record File(String path, boolean executable, Content content) {}

    /**
     * Everything below {@code top}, which nothing may be writing. A missing folder gives an empty tree, and one that is
     * past the limits is refused before anything is sent.
     */
    @TrustedPaths(LOOKS)
    public static Tree save(Path top, UntrustedTree.Limits limits, Blobs blobs, String blobFolder) throws IOException {
        var tree = new Tree(new ArrayList<>(), new ArrayList<>(), new TreeMap<>());
        if (!Files.isDirectory(top, NOFOLLOW_LINKS)) {
            return tree;
        }
        try (Descriptor folder = Descriptor.openFolder(top)) {
            var left = new UntrustedTree(folder, limits, Reopener.NONE);
            left.walk(entry -> {
                if (entry.status().isFile()) {
                    entry.open().close();
                }
                return true;
            });
            tree.folders.add("");
            long[] small = {0};
            left.walk(entry -> {
                FileStatus status = entry.status();
                if (status.isFolder()) {
                    tree.folders.add(entry.path());
                } else if (status.isLink()) {
                    tree.links.put(entry.path(), entry.linkTarget().toString());
                } else if (status.isFile()) {
                    small[0] += status.size() <= Blobs.LARGEST_INLINE ? status.size() : 0;
                    Path file = entry.descriptor().path();
                    Content content = small[0] <= MOST_INLINE_BYTES
                            ? blobs.put(blobFolder, file)
                            : blobs.putBlob(blobFolder, file);
                    tree.files.add(new File(entry.path(), (status.mode() & 0100) != 0, content));
                }
                return true;
            });
        }
        return tree;
    }

    /** Only these files, in this order. */
    public Tree only(List<String> paths) {
        Map<String, File> byPath = files.stream().collect(Collectors.toMap(File::path, file -> file));
        return new Tree(
                List.of(),
                paths.stream().map(byPath::get).filter(Objects::nonNull).toList(),
                Map.of());
    }

    /** Of one file. */
    public static Tree of(String name, Content content) {
        return new Tree(List.of(""), List.of(new File(name, false, content)), Map.of());
    }

    public long entries() {
        return (long) folders.size() + files.size() + links.size();
    }

    /** Of its files together. */
    public long bytes() {
        return files.stream().mapToLong(file -> file.content().size()).sum();
    }

    public List<String> executables() {
        return files.stream().filter(File::executable).map(File::path).toList();
    }

    /** Writes the tree into a folder that does not exist yet, so that a slot can read it. */
    @TrustedPaths(OWN)
    public void restore(Path top, Blobs blobs, String blobFolder) throws IOException {
        for (String folder : folders) {
            OwnFolders.makeReadable(below(top, folder));
        }
        for (File file : files) {
            Path path = below(top, file.path());
            OwnFolders.makeReadable(Objects.requireNonNull(path.getParent()));
            blobs.copy(blobFolder, file.content(), path, file.executable());
        }
        // Last, and only into real folders, so that nothing is written through one.
        Set<String> real = new HashSet<>(folders);
        for (var link : links.entrySet()) {
            Path path = below(top, link.getKey());
            if (!real.contains(top.relativize(path.getParent()).toString())) {
                throw new Blobs.Damaged("the stored link %s lies in no folder".formatted(link.getKey()));
            }
            Files.createSymbolicLink(path, Path.of(link.getValue()));
        }
    }

    public Optional<Content> file(String path) {
        return files.stream()
                .filter(file -> file.path().equals(path))
                .map(File::content)
                .findFirst();
    }

    private static Path below(Path top, String name) throws IOException {
        Path path = top.resolve(name).normalize();
        if (!path.startsWith(top)) {
            throw new Blobs.Damaged("the stored path %s leads out of its folder".formatted(name));
        }
        return path;
    }
}
