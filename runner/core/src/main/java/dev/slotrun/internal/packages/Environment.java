package dev.slotrun.internal.packages;

import static java.nio.file.StandardOpenOption.READ;

import dev.slotrun.internal.launcher.LauncherInfo;
import dev.slotrun.staging.FolderSink;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/** A virtualenv, which never changes once it is in the cache. */
public record Environment(Path folder) {
    private static final long MAX_ENTRIES = 500_000;
    private static final long MAX_BYTES = 32L << 30;

    /** A link to the configured Python. The interpreter's other names lie beside it. */
    public Path python() {
        return folder.resolve("bin/python3");
    }

    /** Activates it. */
    public void addTo(Map<String, String> variables) {
        variables.put("VIRTUAL_ENV", folder.toString());
        variables.merge("PATH", folder + "/bin", (own, added) -> added + ":" + own);
    }

    /** Copies what an installer left, so that no file here was ever a slot's, and adds the links. */
    void fill(FolderSink.Source left, LauncherInfo host, BooleanSupplier cancelled) throws IOException {
        Path scripts = Files.createDirectories(folder.resolve("bin"));
        long[] total = {0};
        left.forEach(MAX_ENTRIES, (path, size, executable, content) -> {
            if (cancelled.getAsBoolean()) {
                throw new InterruptedIOException("the installation was cancelled");
            }
            total[0] += size;
            if (total[0] > MAX_BYTES) {
                throw new IOException("the packages take over 32 GiB, the limit; ask for fewer");
            }
            Path file = write(folder.resolve(path), content);
            if (executable) {
                setMode(file, "rwx------");
            }
        });
        for (Path path : openToAll(folder)) {
            sync(path);
        }
        // Links come last, so that nothing is written through one.
        Set<String> names = new HashSet<>(host.pythonNames());
        names.addAll(List.of("python", "python3", host.pythonVersion().replaceFirst("(\\d+\\.\\d+).*", "python$1")));
        for (String name : names) {
            Files.deleteIfExists(scripts.resolve(name));
            Files.createSymbolicLink(scripts.resolve(name), host.python());
        }
        if (!Files.exists(folder.resolve("lib64"))) {
            Files.createSymbolicLink(folder.resolve("lib64"), Path.of("lib"));
        }
        sync(scripts);
        sync(folder);
    }

    /** Makes a tree of the service's own readable, whatever the umask, and returns its paths. */
    static Iterable<Path> openToAll(Path tree) throws IOException {
        try (Stream<Path> walk = Files.walk(tree)) {
            Iterable<Path> paths = walk.toList();
            for (Path path : paths) {
                setMode(path, Files.isExecutable(path) || Files.isDirectory(path) ? "rwxr-xr-x" : "rw-r--r--");
            }
            return paths;
        }
    }

    static void setMode(Path path, String mode) throws IOException {
        Files.setPosixFilePermissions(path, PosixFilePermissions.fromString(mode));
    }

    static InputStream resource(String name) {
        return Objects.requireNonNull(Environment.class.getResourceAsStream(name), name);
    }

    private static void sync(Path path) throws IOException {
        try (FileChannel written = FileChannel.open(path, READ)) {
            written.force(true);
        }
    }

    private static Path write(Path file, InputStream content) throws IOException {
        Files.createDirectories(Objects.requireNonNull(file.getParent()));
        try (OutputStream out = Files.newOutputStream(file)) {
            content.transferTo(out);
        }
        return file;
    }
}
