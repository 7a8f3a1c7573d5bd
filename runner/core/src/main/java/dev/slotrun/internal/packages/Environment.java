package dev.slotrun.internal.packages;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Durable;
import dev.slotrun.base.Growth;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.staging.FolderSink;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A virtualenv, which never changes once it is in the cache. */
@TrustedPaths(OWN)
public record Environment(Path folder) {
    private static final long MAX_ENTRIES = 500_000;
    private static final long MAX_BYTES = 32L << 30;
    private static final UntrustedTree.Limits ANY_COPY =
            new UntrustedTree.Limits(PlainPaths.MAX_DEPTH, Long.MAX_VALUE, 0);

    /** A link to the configured Python. The interpreter's other names lie beside it. */
    public Path python() {
        return folder.resolve("bin/python3");
    }

    /** Activates it. */
    public void addTo(Map<String, String> variables) {
        variables.put("VIRTUAL_ENV", folder.toString());
        variables.merge("PATH", folder + "/bin", (own, added) -> added + ":" + own);
    }

    /** Adds the only links that it has. */
    void link(LauncherInfo host) throws IOException {
        Path scripts = OwnFolders.makeReadable(folder.resolve("bin"));
        Set<String> names = new HashSet<>(host.pythonNames());
        names.addAll(List.of("python", "python3", host.pythonVersion().replaceFirst("(\\d+\\.\\d+).*", "python$1")));
        for (String name : names) {
            Files.deleteIfExists(scripts.resolve(name));
            Files.createSymbolicLink(scripts.resolve(name), host.python());
        }
        if (!Files.exists(folder.resolve("lib64"))) {
            Files.createSymbolicLink(folder.resolve("lib64"), Path.of("lib"));
        }
        Durable.sync(scripts);
        Durable.sync(folder);
    }

    /**
     * Copies what a command left, so that no file of an environment was ever a slot's. It has ended, so sizes hold.
     *
     * @throws UncheckedIOException for the runner's own fault, such as a full disk
     */
    static void copy(FolderSink.Source left, Path folder, @Nullable Growth growth, BooleanSupplier cancelled)
            throws IOException {
        Files.createDirectories(folder);
        long[] total = {0};
        left.forEach(MAX_ENTRIES, (path, size, executable, content) -> {
            if (cancelled.getAsBoolean()) {
                throw new InterruptedIOException("the installation was cancelled");
            }
            total[0] += size;
            if (total[0] > MAX_BYTES) {
                throw new IOException("the packages take over 32 GiB, the limit; ask for fewer");
            }
            if (growth != null) {
                growth.add(Growth.ENTRY_BYTES + size);
            }
            write(folder.resolve(path), content, executable);
        });
        try {
            openToAll(folder, Descriptor::sync);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Makes a tree of the service's own readable, whatever the umask, and then hands on each file and folder. */
    static void openToAll(Path tree, Descriptor.Action then) throws IOException {
        try (Descriptor top = Descriptor.openFolder(tree)) {
            new UntrustedTree(top, ANY_COPY, Reopener.NONE).walk(entry -> {
                entry.descriptor()
                        .setMode(entry.status().isFolder() || (entry.status().mode() & 0111) != 0 ? 0755 : 0644);
                then.accept(entry.descriptor());
                return true;
            });
            top.setMode(0755);
            then.accept(top);
        }
    }

    static void setMode(Path path, String mode) throws IOException {
        Files.setPosixFilePermissions(path, PosixFilePermissions.fromString(mode));
    }

    private static void write(Path file, InputStream content, boolean executable) {
        try {
            Files.createDirectories(Objects.requireNonNull(file.getParent()));
            Files.copy(content, file, REPLACE_EXISTING);
            if (executable) {
                setMode(file, "rwx------");
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
