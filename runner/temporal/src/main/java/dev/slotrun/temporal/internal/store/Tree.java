package dev.slotrun.temporal.internal.store;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * A folder's content, by relative path. Links are kept as links and never followed; pipes and sockets are left out.
 *
 * @param links from path to target
 */
public record Tree(List<String> folders, List<File> files, Map<String, String> links) {
    /** Bounds the size of the document that holds the tree. */
    private static final int MOST_INLINE_BYTES = 32 << 10;

    public record File(String path, boolean executable, Content content) {}

    /** Everything below {@code top}, which nothing may be writing. A missing folder gives an empty tree. */
    public static Tree save(Path top, Blobs blobs, String blobFolder) throws IOException {
        if (!Files.isDirectory(top, NOFOLLOW_LINKS)) {
            return save(top, List.of(), blobs, blobFolder);
        }
        try (Stream<Path> paths = Files.walk(top)) {
            return save(top, paths.sorted().toList(), blobs, blobFolder);
        } catch (UncheckedIOException error) {
            throw Objects.requireNonNull(error.getCause());
        }
    }

    public static Tree save(Path top, List<Path> paths, Blobs blobs, String blobFolder) throws IOException {
        var tree = new Tree(new ArrayList<>(), new ArrayList<>(), new TreeMap<>());
        long small = 0;
        for (Path path : paths) {
            String name = top.relativize(path).toString();
            var attributes = Files.readAttributes(path, PosixFileAttributes.class, NOFOLLOW_LINKS);
            if (attributes.isDirectory()) {
                tree.folders.add(name);
            } else if (attributes.isSymbolicLink()) {
                tree.links.put(name, Files.readSymbolicLink(path).toString());
            } else if (attributes.isRegularFile()) {
                small += attributes.size() <= Blobs.LARGEST_INLINE ? attributes.size() : 0;
                Content content =
                        small <= MOST_INLINE_BYTES ? blobs.put(blobFolder, path) : blobs.putBlob(blobFolder, path);
                boolean executable = attributes.permissions().contains(PosixFilePermission.OWNER_EXECUTE);
                tree.files.add(new File(name, executable, content));
            }
        }
        return tree;
    }

    /** Writes the tree into a folder that does not exist yet, so that a slot can read it. */
    public void restore(Path top, Blobs blobs, String blobFolder) throws IOException {
        for (String folder : folders) {
            makeFolder(below(top, folder));
        }
        for (File file : files) {
            Path path = below(top, file.path());
            makeFolder(Objects.requireNonNull(path.getParent()));
            blobs.copy(blobFolder, file.content(), path, file.executable());
        }
        // Last, and only into real folders, so that nothing is written through one.
        for (var link : links.entrySet()) {
            Path path = below(top, link.getKey());
            if (!folders.contains(top.relativize(path.getParent()).toString())) {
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

    /** Makes a folder and its missing parents, so that a slot can enter them. */
    public static Path makeFolder(Path folder) throws IOException {
        if (!Files.isDirectory(folder)) {
            makeFolder(Objects.requireNonNull(folder.getParent()));
            allowReading(Files.createDirectories(folder), true);
        }
        return folder;
    }

    static void allowReading(Path path, boolean executable) throws IOException {
        Files.setPosixFilePermissions(path, PosixFilePermissions.fromString(executable ? "rwxr-xr-x" : "rw-r--r--"));
    }

    private static Path below(Path top, String name) throws IOException {
        Path path = top.resolve(name).normalize();
        if (!path.startsWith(top)) {
            throw new Blobs.Damaged("the stored path %s leads out of its folder".formatted(name));
        }
        return path;
    }
}
