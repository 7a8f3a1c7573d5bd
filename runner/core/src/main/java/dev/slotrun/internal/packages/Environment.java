package dev.slotrun.internal.packages;

import static java.nio.file.StandardOpenOption.READ;

import dev.slotrun.staging.FolderSink;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/** A folder of installed packages, which never changes once it is in the cache. */
public record Environment(Path folder) {
    private static final String SITE = "site";
    /** Python reads no .pth file on PYTHONPATH unless told to. The launcher knows this name, and does so itself. */
    private static final String START = "slotrun-start";

    private static final long MAX_ENTRIES = 500_000;
    private static final long MAX_BYTES = 32L << 30;

    /** Lets a command import the packages, after those of its own {@code PYTHONPATH}, and run their scripts. */
    public void addTo(Map<String, String> variables) {
        Path site = folder.resolve(SITE);
        Path start = folder.resolve(START);
        String imports = Files.isDirectory(start) ? start + ":" + site : site.toString();
        variables.merge("PYTHONPATH", imports, (own, added) -> own + ":" + added);
        variables.merge("PATH", site.resolve("bin").toString(), (own, added) -> added + ":" + own);
    }

    /** Copies what an installer left, so that no file here was ever a slot's. */
    void fill(FolderSink.Source left, BooleanSupplier cancelled) throws IOException {
        Path site = Files.createDirectories(folder.resolve(SITE));
        long[] total = {0};
        left.forEach(MAX_ENTRIES, (path, size, executable, content) -> {
            if (cancelled.getAsBoolean()) {
                throw new InterruptedIOException("the installation was cancelled");
            }
            total[0] += size;
            if (total[0] > MAX_BYTES) {
                throw new IOException("the packages take over 32 GiB, the limit; ask for fewer");
            }
            Path file = write(site.resolve(path), content);
            if (executable) {
                setMode(file, "rwx------");
            }
            if (path.endsWith(".pth") && !path.contains("/")) {
                try (InputStream hook = resource("sitecustomize.py")) {
                    write(folder.resolve(START).resolve("sitecustomize.py"), hook);
                }
            }
        });
        for (Path path : openToAll(folder)) {
            try (FileChannel written = FileChannel.open(path, READ)) {
                written.force(true);
            }
        }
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

    private static Path write(Path file, InputStream content) throws IOException {
        Files.createDirectories(Objects.requireNonNull(file.getParent()));
        try (OutputStream out = Files.newOutputStream(file)) {
            content.transferTo(out);
        }
        return file;
    }
}
