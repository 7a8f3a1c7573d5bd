package dev.slotrun.base;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * A tree that someone else wrote, and may still be rearranging. Each entry is opened from its open folder and judged by
 * that descriptor, so no link is ever followed. There is no recursion, and all work is within limits.
 */
public final class UntrustedTree {
    private final Descriptor top;
    private final Limits limits;
    private final Reopener reopener;

    /** The caller keeps {@code top} open meanwhile, and closes it. */
    public UntrustedTree(Descriptor top, Limits limits, Reopener reopener) {
        this.top = top;
        this.limits = limits;
        this.reopener = reopener;
    }

    /**
     * What one walk may do.
     *
     * @param depth how many names a path may have. A walk holds one descriptor open for each
     * @param entries how many files, folders and others may be listed
     * @param bytes the sum of the sizes of the files that are opened
     */
    public record Limits(int depth, long entries, long bytes) {
        /** Deeper than any real tree, and shallow enough for tools that recurse. */
        public static final int DEPTH = 128;

        public static Limits of(long entries, long bytes) {
            return new Limits(DEPTH, entries, bytes);
        }
    }

    /** The tree is past a limit. The message is a sentence about "it". */
    public static final class TooLarge extends IOException {
        private static final long serialVersionUID = 1L;

        private TooLarge(String message) {
            super(message);
        }
    }

    /** Sees each entry below the top. */
    @FunctionalInterface
    public interface Visitor {
        /** For a folder, returns whether to go into it. */
        boolean visit(Entry entry) throws IOException;
    }

    /** Visits in order of name, a folder before what it holds. An entry that vanishes meanwhile is passed over. */
    public void walk(Visitor visitor) throws IOException {
        new Walk().run(visitor);
    }

    /** What the tree takes on disk, so a hole counts for nothing. A file with several names counts for each. */
    public long diskBytes() throws IOException {
        long[] total = {top.status().allocated()};
        walk(entry -> {
            total[0] += entry.status().allocated();
            return true;
        });
        return total[0];
    }

    /** As above, for a tree that is this process's own. */
    public static long diskBytes(Path folder) throws IOException {
        try (Descriptor top = Descriptor.openFolder(folder.toRealPath())) {
            return new UntrustedTree(top, new Limits(Integer.MAX_VALUE, Long.MAX_VALUE, 0), Reopener.NONE).diskBytes();
        }
    }

    /** The regular files of a tree that is this process's own, as paths from its top. */
    public static List<String> filesIn(Path folder) throws IOException {
        List<String> files = new ArrayList<>();
        try (Descriptor top = Descriptor.openFolder(folder.toRealPath())) {
            new UntrustedTree(top, Limits.of(Long.MAX_VALUE, 0), Reopener.NONE).walk(entry -> {
                if (entry.status().isFile()) {
                    files.add(entry.path());
                }
                return true;
            });
        }
        return files;
    }

    /** Removes a file or a tree of any depth and any modes. A missing one is no error. */
    public static void remove(Descriptor folder, String name, Reopener reopener) throws IOException {
        TreeRemoval.remove(folder, name, reopener);
    }

    /** As above, where the folders above the tree are this process's own: links among those are followed. */
    public static void remove(Path tree, Reopener reopener) throws IOException {
        if (!TreeRemoval.removeIfEmpty(tree)) {
            Path above = Objects.requireNonNull(tree.toAbsolutePath().getParent());
            try (Descriptor folder = Descriptor.open(above.toRealPath())) {
                remove(folder, tree.getFileName().toString(), reopener);
            }
        }
    }

    /** A file, folder, link or other. Its descriptor and content can be used only during the visit. */
    public final class Entry {
        private final Walk walk;
        private final String path;
        private final Path listed;
        private final boolean textName;
        private final Descriptor descriptor;
        private final FileStatus status;

        private Entry(Walk walk, String path, Path listed, boolean textName, Descriptor descriptor) throws IOException {
            this.walk = walk;
            this.path = path;
            this.listed = listed;
            this.textName = textName;
            this.descriptor = descriptor;
            this.status = descriptor.status();
        }

        /** From the top, with names joined by {@code /}. */
        public String path() {
            return path;
        }

        public String name() {
            return path.substring(path.lastIndexOf('/') + 1);
        }

        /** False if the name is not UTF-8, so that {@link #name} only resembles it. */
        public boolean hasTextName() {
            return textName;
        }

        public FileStatus status() {
            return status;
        }

        public Descriptor descriptor() {
            return descriptor;
        }

        /** What a link says, read from its open folder. */
        public Path linkTarget() throws IOException {
            return Files.readSymbolicLink(listed);
        }

        /** A file's content. Its size counts against the limit now, and whatever it has grown by as that is read. */
        public InputStream open() throws IOException {
            if (!status.isFile()) {
                throw new IOException("'%s' is %s; use a regular file".formatted(path, status.kind()));
            }
            walk.spend(status.size());
            InputStream content = reopening(descriptor, () -> Files.newInputStream(descriptor.path()));
            return new InputStream() {
                private long paidFor = status.size();

                @Override
                public int read() throws IOException {
                    byte[] one = new byte[1];
                    return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
                }

                @Override
                public int read(byte[] buffer, int offset, int length) throws IOException {
                    int count = content.read(buffer, offset, length);
                    walk.spend(Math.max(0, count - paidFor));
                    paidFor -= Math.clamp(count, 0, paidFor);
                    return count;
                }

                @Override
                public void close() throws IOException {
                    content.close();
                }
            };
        }
    }

    private record Level(Descriptor folder, String prefix, Iterator<Path> listed) {}

    private final class Walk {
        private final Deque<Level> levels = new ArrayDeque<>();
        private long entriesLeft = limits.entries();
        private long bytesLeft = limits.bytes();

        void run(Visitor visitor) throws IOException {
            if (!top.status().isFolder()) {
                throw new NotDirectoryException(top.name().toString());
            }
            try {
                enter(top, "");
                while (!levels.isEmpty()) {
                    if (levels.element().listed().hasNext()) {
                        visitNext(levels.element(), visitor);
                    } else {
                        leave();
                    }
                }
            } finally {
                while (!levels.isEmpty()) {
                    leave();
                }
            }
        }

        void spend(long bytes) throws TooLarge {
            if (bytes > bytesLeft) {
                throw new TooLarge(
                        "it holds more than the limit of %d bytes; make it smaller".formatted(limits.bytes()));
            }
            bytesLeft -= bytes;
        }

        private void visitNext(Level level, Visitor visitor) throws IOException {
            Path listed = level.listed().next();
            String name = listed.getFileName().toString();
            Descriptor child;
            try {
                child = reopening(level.folder(), () -> level.folder().child(listed));
            } catch (NoSuchFileException _) {
                return;
            }
            boolean entered = false;
            try {
                boolean textName = level.folder().path().resolve(name).equals(listed);
                Entry entry = new Entry(this, level.prefix() + name, listed, textName, child);
                if (visitor.visit(entry) && entry.status().isFolder()) {
                    enter(child, entry.path() + "/");
                    entered = true;
                }
            } finally {
                if (!entered) {
                    child.close();
                }
            }
        }

        private void enter(Descriptor folder, String prefix) throws IOException {
            List<Path> listed = reopening(folder, () -> list(folder));
            if (listed.size() > entriesLeft) {
                throw new TooLarge(
                        "it has more files and folders than the limit of %d; keep fewer".formatted(limits.entries()));
            }
            if (!listed.isEmpty() && levels.size() == limits.depth()) {
                throw new TooLarge(
                        "it is deeper than the limit of %d folders; make it flatter".formatted(limits.depth()));
            }
            entriesLeft -= listed.size();
            levels.push(new Level(folder, prefix, listed.iterator()));
        }

        private void leave() {
            Level left = levels.pop();
            if (!levels.isEmpty()) {
                left.folder().close();
            }
        }

        private List<Path> list(Descriptor folder) throws IOException {
            try (Stream<Path> entries = Files.list(folder.path())) {
                return entries.limit(Math.max(entriesLeft, entriesLeft + 1))
                        .sorted()
                        .toList();
            } catch (UncheckedIOException failure) {
                throw failure.getCause();
            } catch (NoSuchFileException _) {
                return List.of();
            }
        }
    }

    private interface Attempt<T> {
        T run() throws IOException;
    }

    /** A slot's own 0600 file is closed to a service without root. One request opens all that the slot owns. */
    private <T> T reopening(Descriptor closed, Attempt<T> attempt) throws IOException {
        try {
            return attempt.run();
        } catch (AccessDeniedException _) {
            reopener.reopen(top.name(), closed.status().uid());
            return attempt.run();
        }
    }
}
