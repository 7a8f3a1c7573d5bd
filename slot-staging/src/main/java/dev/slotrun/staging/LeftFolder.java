package dev.slotrun.staging;

import static dev.slotrun.base.FileStatus.ENTER;
import static dev.slotrun.base.FileStatus.READ;
import static dev.slotrun.base.TrustedPaths.Reason.HELD;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.base.UntrustedTree.Entry;
import dev.slotrun.base.UntrustedTree.Limits;
import dev.slotrun.staging.FolderSink.Visitor;
import dev.slotrun.staging.ResultCollector.Writer;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * A folder that a command left, trusted no more than its {@code result.json}. The service may be able to read more than
 * the command could, and another command may be rearranging the folder, so every check is made on an open descriptor.
 */
public final class LeftFolder implements FolderSink.Source {
    private static final int MAX_PROBLEMS = 20;

    private final Path grant;
    private final Path folder;
    private final Writer writer;
    private final Reopener reopener;
    private final List<String> problems = new ArrayList<>();
    private int grantOwner;

    /** The folder is the write grant or lies below it, and the grant's path has no link in it. */
    public LeftFolder(Path grant, Path folder, Writer writer, Reopener reopener) {
        this.grant = grant;
        this.folder = folder;
        this.writer = writer;
        this.reopener = reopener;
    }

    @Override
    public void forEach(long maxEntries, Visitor visitor) throws IOException {
        problems.clear();
        try (Descriptor top = reach()) {
            new UntrustedTree(
                            top,
                            new Limits(PlainPaths.MAX_DEPTH, maxEntries, Long.MAX_VALUE),
                            (tree, _) -> reopener.reopen(tree, writer.uid()))
                    .walk(entry -> visit(entry, visitor));
        }
        if (!problems.isEmpty()) {
            throw new IOException(String.join("\n", problems));
        }
    }

    /** Opens the folder by a way that the command could have taken itself. */
    private Descriptor reach() throws IOException {
        Descriptor current = Descriptor.open(grant);
        try {
            grantOwner = current.status().uid();
            for (Path path = grant; !path.equals(folder); ) {
                requireFolder(current, path, ENTER);
                String name = folder.getName(path.getNameCount()).toString();
                Descriptor next = child(current, path, name);
                current.close();
                current = next;
                path = path.resolve(name);
            }
            requireFolder(current, folder, READ | ENTER);
            return current;
        } catch (IOException | RuntimeException failure) {
            current.close();
            throw failure;
        }
    }

    private void requireFolder(Descriptor opened, Path path, int rights) throws IOException {
        FileStatus status = opened.status();
        if (!status.isFolder()) {
            throw new IOException("%s is %s; make it a folder".formatted(path, status.kind()));
        }
        if (!allows(status, rights)) {
            throw new IOException(path + " is a folder that the command could not open itself; use a new one");
        }
    }

    private Descriptor child(Descriptor above, Path path, String name) throws IOException {
        try {
            try {
                return above.child(name);
            } catch (AccessDeniedException closed) {
                reopener.reopen(path, writer.uid());
                return above.child(name);
            }
        } catch (NoSuchFileException missing) {
            throw new IOException("the command did not make it; write the files there, or name another path", missing);
        }
    }

    private boolean visit(Entry entry, Visitor visitor) throws IOException {
        FileStatus status = entry.status();
        Optional<String> problem = PlainPaths.problem(entry.path());
        if (problem.isPresent()) {
            refuse(entry.path(), problem.get());
        } else if (!entry.hasTextName()) {
            refuse(entry.path(), "has a name that is not UTF-8; rename it");
        } else if (!status.isFile() && !status.isFolder()) {
            refuse(entry.path(), "is " + status.kind() + "; write regular files");
        } else if (!allows(status, status.isFolder() ? READ | ENTER : READ)) {
            refuse(entry.path(), "is " + status.kind() + " that the command could not read itself; write a new one");
        } else if (status.isFolder()) {
            return true;
        } else if (problems.isEmpty()) {
            try (InputStream content = entry.open()) {
                visitor.visit(
                        entry.path(),
                        status.size(),
                        isExecutable(entry.descriptor().path()),
                        content);
            }
        }
        return false;
    }

    /** Not from the status, which gives a file in memory every right. */
    @TrustedPaths(HELD)
    private static boolean isExecutable(Path file) throws IOException {
        return file.getFileSystem().supportedFileAttributeViews().contains("posix")
                && Files.getPosixFilePermissions(file).contains(PosixFilePermission.OWNER_EXECUTE);
    }

    private boolean allows(FileStatus status, int rights) {
        boolean owns = status.uid() == writer.uid() || (writer.asOwner() && status.uid() == grantOwner);
        return status.allows(rights, owns, writer.gid());
    }

    private void refuse(String path, String problem) throws IOException {
        problems.add(PlainPaths.quote(path) + " " + problem);
        if (problems.size() == MAX_PROBLEMS) {
            throw new IOException(String.join("\n", problems));
        }
    }
}
