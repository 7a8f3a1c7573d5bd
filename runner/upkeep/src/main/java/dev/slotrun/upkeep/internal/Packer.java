package dev.slotrun.upkeep.internal;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static dev.slotrun.base.TrustedPaths.Reason.HELD;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Extents;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.LinuxCalls;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotLinkException;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.zip.Deflater;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveOutputStream;
import org.apache.commons.compress.archivers.tar.TarConstants;
import org.apache.commons.compress.compressors.gzip.GzipCompressorOutputStream;
import org.apache.commons.compress.compressors.gzip.GzipParameters;

/** Writes trees that slots may be changing. Holes and hard links take no room in it. */
public final class Packer implements Closeable {
    /** On the entries of a file with holes: its length, and where this part of it lies. */
    static final String LENGTH = "SLOTRUN.length";

    static final String OFFSET = "SLOTRUN.offset";

    /** The kernel's form of it, in hex. Without it, the mode would give the group what the mask allows. */
    static final String ACL = "SLOTRUN.acl";

    static final String ACL_ATTRIBUTE = "system.posix_acl_access";

    private static final int DEPTH = 256;
    private static final long WORTH_SAVING = 4096;
    private static final long LARGEST_FILLED_HOLE = 1 << 20;
    private static final int HEAP_A_NAME = 200;

    private final TarArchiveOutputStream tar;
    private final Consumer<String> leftOut;
    private final Map<List<Object>, String> linkedFiles = new HashMap<>();
    private final byte[] buffer = new byte[1 << 16];
    private long heapForNames = Runtime.getRuntime().maxMemory() / 4;

    public Packer(OutputStream file, Consumer<String> leftOut) throws IOException {
        var quickly = new GzipParameters();
        quickly.setCompressionLevel(Deflater.BEST_SPEED);
        quickly.setBufferSize(buffer.length);
        tar = new TarArchiveOutputStream(
                new BufferedOutputStream(new GzipCompressorOutputStream(file, quickly), buffer.length), "UTF-8");
        tar.setLongFileMode(TarArchiveOutputStream.LONGFILE_POSIX);
        tar.setBigNumberMode(TarArchiveOutputStream.BIGNUMBER_POSIX);
        this.leftOut = leftOut;
    }

    public void add(String name, long size, InputStream content) throws IOException {
        var entry = new TarArchiveEntry(name);
        entry.setMode(0600);
        if (!write(entry, size, content)) {
            throw new IOException(name + " ended early while it was copied; try again");
        }
    }

    /** A file of this process's own, with another's owner and mode. */
    @TrustedPaths(CALLERS)
    public void add(String name, Path file, FileStatus like) throws IOException {
        try (InputStream content = Files.newInputStream(file)) {
            var _ = write(entryOf(name, TarConstants.LF_NORMAL, like), Files.size(file), content);
        }
    }

    /** A folder, if it exists, with each path below it that is wanted. Links above it are followed, and none inside. */
    @TrustedPaths(CALLERS)
    public void addTree(String name, Path folder, Predicate<String> isWanted, Reopener reopener) throws IOException {
        if (!Files.isDirectory(folder)) {
            return;
        }
        Path real = folder.toRealPath();
        try (Descriptor top = Descriptor.openFolder(real)) {
            addEmpty(withAcl(entryOf(name + "/", TarConstants.LF_DIR, top.status()), top));
            new UntrustedTree(top, new UntrustedTree.Limits(DEPTH + 1, Long.MAX_VALUE, 0), Reopener.NONE)
                    .walk(entry -> {
                        if (!isWanted.test(entry.path())) {
                            return false;
                        }
                        if (!isOpen(entry)) {
                            tryReopening(
                                    reopener,
                                    real.resolve(entry.path().split("/", 2)[0]),
                                    entry.status().uid());
                        }
                        Optional<String> obstacle = obstacleTo(entry);
                        obstacle.ifPresent(why -> leftOut.accept("%s/%.500s: %s".formatted(real, entry.path(), why)));
                        return obstacle.isEmpty() && add(name + "/" + entry.path(), entry);
                    });
        }
    }

    public void leaveOut(Path path, String why) {
        leftOut.accept(path + ": " + why);
    }

    private static void tryReopening(Reopener reopener, Path tree, int owner) {
        try {
            reopener.reopen(tree, owner);
        } catch (IOException noLauncher) {
            // It stays closed, and is named as left out.
        }
    }

    private static Optional<String> obstacleTo(UntrustedTree.Entry entry) {
        if (!entry.hasTextName()) {
            return Optional.of("its name is not UTF-8");
        } else if (entry.path().chars().filter(character -> character == '/').count() >= DEPTH) {
            return Optional.of("it lies over %d folders deep".formatted(DEPTH));
        }
        return isOpen(entry) ? Optional.empty() : Optional.of("it is closed to this account; back up as root");
    }

    @TrustedPaths(HELD)
    private static boolean isOpen(UntrustedTree.Entry entry) {
        Path path = entry.descriptor().path();
        return entry.status().isFolder()
                ? Files.isReadable(path) && Files.isExecutable(path)
                : !entry.status().isFile() || Files.isReadable(path);
    }

    /** Pipes, sockets and devices hold nothing. Returns whether it is a folder. */
    private boolean add(String name, UntrustedTree.Entry found) throws IOException {
        FileStatus status = found.status();
        try {
            if (status.isFolder()) {
                addEmpty(withAcl(entryOf(name + "/", TarConstants.LF_DIR, status), found.descriptor()));
            } else if (status.isLink()) {
                String target = found.linkTarget().toString();
                if (target.contains("\uFFFD")) {
                    leftOut.accept("%.500s: it is a link to a name that is not UTF-8".formatted(name));
                } else {
                    addLink(entryOf(name, TarConstants.LF_SYMLINK, status), target);
                }
            } else if (status.isFile()) {
                addFile(name, found);
            }
        } catch (NoSuchFileException | NotLinkException replacedMeanwhile) {
            // As if that had happened a moment earlier.
        } catch (AccessDeniedException closedMeanwhile) {
            leftOut.accept(name + ": it is closed to this account; back up as root");
        }
        return status.isFolder();
    }

    @TrustedPaths(HELD)
    private void addFile(String name, UntrustedTree.Entry found) throws IOException {
        FileStatus status = found.status();
        // With its time, since a file that was removed meanwhile passes its number on.
        List<Object> identity =
                List.of(status.identity(), status.modifiedNanos(), status.size(), name.substring(0, name.indexOf('/')));
        String first = linkedFiles.get(identity);
        if (first != null) {
            addLink(entryOf(name, TarConstants.LF_LINK, status), first);
            return;
        }
        try (FileChannel content = FileChannel.open(found.descriptor().path())) {
            if (status.size() - status.allocated() > LARGEST_FILLED_HOLE) {
                addParts(name, status, found.descriptor(), content);
            } else {
                var _ = write(
                        withAcl(entryOf(name, TarConstants.LF_NORMAL, status), found.descriptor()),
                        status.size(),
                        Channels.newInputStream(content));
            }
        }
        if (status.size() > WORTH_SAVING
                && heapForNames > 0
                && (int) Files.getAttribute(found.descriptor().path(), "unix:nlink") > 1) {
            linkedFiles.put(identity, name);
            heapForNames -= HEAP_A_NAME + 2L * name.length();
        }
    }

    private void addParts(String name, FileStatus status, Descriptor file, FileChannel content) throws IOException {
        TarArchiveEntry whole = withAcl(entryOf(name, TarConstants.LF_NORMAL, status), file);
        whole.addPaxHeader(LENGTH, Long.toString(status.size()));
        addEmpty(whole);
        Extents.forEach(file, status.size(), (start, end) -> {
            TarArchiveEntry part = withAcl(entryOf(name, TarConstants.LF_NORMAL, status), file);
            part.addPaxHeader(OFFSET, Long.toString(start));
            var _ = write(part, end - start, Channels.newInputStream(content.position(start)));
        });
    }

    private void addLink(TarArchiveEntry entry, String target) throws IOException {
        entry.setLinkName(target);
        addEmpty(entry);
    }

    private void addEmpty(TarArchiveEntry entry) throws IOException {
        var _ = write(entry, 0, InputStream.nullInputStream());
    }

    /** False if the content has shrunk, and was filled up with zeros. */
    private boolean write(TarArchiveEntry entry, long size, InputStream content) throws IOException {
        entry.setSize(size);
        tar.putArchiveEntry(entry);
        boolean isWhole = true;
        for (long left = size; left > 0; ) {
            int wanted = (int) Math.min(left, buffer.length);
            int read = content.readNBytes(buffer, 0, wanted);
            Arrays.fill(buffer, read, wanted, (byte) 0);
            isWhole &= read == wanted;
            tar.write(buffer, 0, wanted);
            left -= wanted;
        }
        tar.closeArchiveEntry();
        return isWhole;
    }

    private TarArchiveEntry withAcl(TarArchiveEntry entry, Descriptor file) {
        String path = file.path().toString();
        if (LinuxCalls.LIBC.getxattr(path, ACL_ATTRIBUTE, new byte[0], 0) > 0) {
            int length = (int) LinuxCalls.LIBC.getxattr(path, ACL_ATTRIBUTE, buffer, buffer.length);
            entry.addPaxHeader(ACL, HexFormat.of().formatHex(buffer, 0, Math.max(length, 0)));
        }
        return entry;
    }

    private static TarArchiveEntry entryOf(String name, byte type, FileStatus status) {
        var entry = new TarArchiveEntry(name, type);
        entry.setMode(status.permissions());
        entry.setIds(status.uid(), status.gid());
        entry.setModTime(FileTime.from(Math.max(0, status.modifiedNanos() / 1_000_000_000), TimeUnit.SECONDS));
        return entry;
    }

    @Override
    public void close() throws IOException {
        tar.close();
    }
}
