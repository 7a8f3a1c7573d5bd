package dev.slotrun.staging;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;

/**
 * Copies a tree into an empty folder: readable by the folder's group, writable by the service alone. Always a copy and
 * never a hard link, through which a step that shares the service's uid could reach the store.
 */
@TrustedPaths(OWN)
public final class TreeWriter {
    private static final FileAttribute<Set<PosixFilePermission>> PLAIN = mode("rw-r-----");
    private static final FileAttribute<Set<PosixFilePermission>> EXECUTABLE = mode("rwxr-x---");
    private static final Set<OpenOption> NEW_FILE = Set.of(CREATE_NEW, WRITE);
    private static final int FILES_A_BATCH = 32;
    private static final int MAX_THREADS = 4;

    private final FileTree tree;
    private final Path root;
    private final BooleanSupplier cancelled;
    private final AtomicInteger nextBatch = new AtomicInteger();
    private final AtomicReference<Throwable> failure = new AtomicReference<>();

    private TreeWriter(FileTree tree, Path root, BooleanSupplier cancelled) {
        this.tree = tree;
        this.root = root;
        this.cancelled = cancelled;
    }

    /**
     * Once this returns or throws, nothing writes to the folder any more.
     *
     * @throws InterruptedIOException if it was cancelled
     */
    public static void write(FileTree tree, Path root, BooleanSupplier cancelled) throws IOException {
        new TreeWriter(tree, root, cancelled).write();
    }

    private void write() throws IOException {
        boolean umaskInterferes = umaskInterferes();
        for (String folder : tree.folders) {
            Files.createDirectory(root.resolve(folder), EXECUTABLE);
        }
        copyFiles();
        if (umaskInterferes) {
            for (FileTree.File file : tree.files) {
                Files.setPosixFilePermissions(
                        root.resolve(file.path()), modeOf(file).value());
            }
        }
        // The setgid bit has given the files their group. It must go: a step may not set it, and copytree would try to.
        for (String folder : tree.folders) {
            Files.setPosixFilePermissions(root.resolve(folder), EXECUTABLE.value());
        }
        Files.setPosixFilePermissions(root, Files.getPosixFilePermissions(root));
    }

    private boolean umaskInterferes() throws IOException {
        Path probe = Files.createFile(root.resolve("probe"), EXECUTABLE);
        boolean interferes = !Files.getPosixFilePermissions(probe).equals(EXECUTABLE.value());
        Files.delete(probe);
        return interferes;
    }

    private void copyFiles() throws IOException {
        int cores = Math.min(MAX_THREADS, Runtime.getRuntime().availableProcessors());
        List<CompletableFuture<Void>> helpers = new ArrayList<>();
        while (helpers.size() + 1 < Math.min(cores, tree.files.size() / FILES_A_BATCH)) {
            helpers.add(CompletableFuture.runAsync(
                    this::copyBatches, Thread.ofPlatform().daemon()::start));
        }
        copyBatches();
        helpers.forEach(CompletableFuture::join);
        switch (failure.get()) {
            case null -> {}
            case IOException cause -> throw cause;
            case Throwable cause -> throw new IOException(cause.getMessage(), cause);
        }
    }

    private void copyBatches() {
        try {
            byte[] buffer = new byte[1 << 16];
            int count = tree.files.size();
            for (int from; failure.get() == null && (from = nextBatch.getAndAdd(FILES_A_BATCH)) < count; ) {
                for (FileTree.File file : tree.files.subList(from, Math.min(count, from + FILES_A_BATCH))) {
                    copy(file, buffer);
                }
            }
        } catch (IOException | RuntimeException | Error cause) {
            failure.compareAndSet(null, cause);
        }
    }

    private void copy(FileTree.File file, byte[] buffer) throws IOException {
        try (InputStream in = file.open();
                FileChannel out = FileChannel.open(root.resolve(file.path()), NEW_FILE, modeOf(file))) {
            for (int length; (length = in.read(buffer)) >= 0; ) {
                if (cancelled.getAsBoolean() || failure.get() != null) {
                    throw new InterruptedIOException("the load was cancelled");
                }
                ByteBuffer piece = ByteBuffer.wrap(buffer, 0, length);
                while (piece.hasRemaining()) {
                    out.write(piece);
                }
            }
        }
    }

    private static FileAttribute<Set<PosixFilePermission>> modeOf(FileTree.File file) {
        return file.executable() ? EXECUTABLE : PLAIN;
    }

    private static FileAttribute<Set<PosixFilePermission>> mode(String text) {
        return PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString(text));
    }
}
