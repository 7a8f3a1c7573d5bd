package dev.slotrun.staging;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.staging.FolderSink.Visitor;
import dev.slotrun.staging.ResultCollector.Writer;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A folder that a command left, trusted no more than its {@code result.json}. The service may be able to read more than
 * the command could, and another command may be rearranging the folder, so every check is made on an open descriptor.
 */
public final class LeftFolder implements FolderSink.Source {
    private static final int READ = 4;
    private static final int ENTER = 1;
    private static final int MAX_PROBLEMS = 20;

    private final Path grant;
    private final Path folder;
    private final Writer writer;
    private final Reopener reopener;
    private final List<String> problems = new ArrayList<>();
    private int grantOwner;
    private long entriesLeft;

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
        entriesLeft = maxEntries;
        try (Descriptor top = Descriptor.open(grant)) {
            grantOwner = top.status().uid();
            descend(top, grant, visitor);
        }
        if (!problems.isEmpty()) {
            throw new IOException(String.join("\n", problems));
        }
    }

    private void descend(Descriptor current, Path path, Visitor visitor) throws IOException {
        FileStatus status = current.status();
        boolean arrived = path.equals(folder);
        if (!status.isFolder()) {
            throw new IOException("%s is %s; make it a folder".formatted(path, status.kind()));
        }
        if (!allows(status, arrived ? READ | ENTER : ENTER)) {
            throw new IOException(path + " is a folder that the command could not open itself; use a new one");
        }
        if (arrived) {
            visitFolder(current, "", visitor);
            return;
        }
        String name = folder.getName(path.getNameCount()).toString();
        Descriptor next;
        try {
            next = reopening(path, () -> current.child(name));
        } catch (NoSuchFileException missing) {
            throw new IOException("the command did not make it; write the files there, or name another path", missing);
        }
        try (next) {
            descend(next, path.resolve(name), visitor);
        }
    }

    private void visitFolder(Descriptor current, String prefix, Visitor visitor) throws IOException {
        List<Path> entries = reopening(folder, () -> list(current.path(), entriesLeft + 1));
        entriesLeft -= entries.size();
        if (entriesLeft < 0) {
            throw new IOException("it has more files and folders than the limit allows; write fewer");
        }
        for (Path entry : entries) {
            String name = entry.getFileName().toString();
            Optional<String> problem = PlainPaths.problem(prefix + name);
            if (problem.isPresent()) {
                refuse(prefix + name, problem.get());
            } else if (!current.path().resolve(name).equals(entry)) {
                refuse(prefix + name, "has a name that is not UTF-8; rename it");
            } else {
                try (Descriptor child = reopening(folder, () -> current.child(name))) {
                    visit(child, prefix + name, visitor);
                }
            }
        }
    }

    private void visit(Descriptor entry, String path, Visitor visitor) throws IOException {
        FileStatus status = entry.status();
        if (!status.isFile() && !status.isFolder()) {
            refuse(path, "is " + status.kind() + "; write regular files");
        } else if (!allows(status, status.isFolder() ? READ | ENTER : READ)) {
            refuse(path, "is " + status.kind() + " that the command could not read itself; write a new one");
        } else if (status.isFolder()) {
            visitFolder(entry, path + "/", visitor);
        } else if (problems.isEmpty()) {
            try (InputStream content = reopening(folder, () -> Files.newInputStream(entry.path()))) {
                visitor.visit(path, status.size(), isExecutable(entry.path()), content);
            }
        }
    }

    /** Not from the status, which gives a file in memory every right. */
    private static boolean isExecutable(Path file) throws IOException {
        return file.getFileSystem().supportedFileAttributeViews().contains("posix")
                && Files.getPosixFilePermissions(file).contains(PosixFilePermission.OWNER_EXECUTE);
    }

    private boolean allows(FileStatus status, int rights) {
        boolean owns = status.uid() == writer.uid() || (writer.asOwner() && status.uid() == grantOwner);
        int shift = owns ? 6 : status.gid() == writer.gid() ? 3 : 0;
        return ((status.mode() >> shift) & rights) == rights;
    }

    private void refuse(String path, String problem) throws IOException {
        problems.add(PlainPaths.quote(path) + " " + problem);
        if (problems.size() == MAX_PROBLEMS) {
            throw new IOException(String.join("\n", problems));
        }
    }

    private interface Attempt<T> {
        T run() throws IOException;
    }

    /** A slot's own 0600 file is closed to a service without root. */
    private <T> T reopening(Path tree, Attempt<T> attempt) throws IOException {
        try {
            return attempt.run();
        } catch (AccessDeniedException closed) {
            reopener.reopen(tree, writer.uid());
            return attempt.run();
        }
    }

    private static List<Path> list(Path folder, long most) throws IOException {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.limit(most).sorted().toList();
        } catch (UncheckedIOException failure) {
            throw failure.getCause();
        }
    }
}
