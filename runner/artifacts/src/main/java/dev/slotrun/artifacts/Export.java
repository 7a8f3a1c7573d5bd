package dev.slotrun.artifacts;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.internal.intake.Manifest;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.base.Durable;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveOutputStream;
import org.apache.commons.io.file.PathUtils;
import org.jspecify.annotations.Nullable;

/** An artifact's files, ready to be written out. Methods throw {@link ArtifactException}. */
@TrustedPaths({CALLERS, OWN})
public final class Export {
    private final ArtifactRef ref;
    private final Collection<? extends ArtifactFile> files;
    private final byte @Nullable [] manifest;

    Export(ArtifactRef ref, Collection<? extends ArtifactFile> files, byte @Nullable [] manifest) {
        this.ref = ref;
        this.files = files;
        this.manifest = manifest;
    }

    /** Reads all content, and reports each file that no longer matches its digest. */
    public void checkContent(Progress progress) {
        progress.begin("Checking", bytes());
        List<String> problems = new ArrayList<>();
        byte[] buffer = Blob.newBuffer();
        for (ArtifactFile file : files) {
            try (InputStream in = file.open()) {
                copy(in, OutputStream.nullOutputStream(), buffer, progress);
            } catch (ArtifactException damage) {
                problems.add(String.valueOf(damage.getMessage()));
            } catch (IOException failure) {
                throw Refusals.io("read " + ref, failure);
            }
        }
        if (!problems.isEmpty()) {
            throw Refusals.listing(Reason.DAMAGED, ref + " is damaged", problems);
        }
    }

    /** Writes into a folder that is empty or missing. After a failure it is empty or missing again. */
    public void toFolder(Path folder, Progress progress) {
        try {
            boolean existed = Files.exists(folder, NOFOLLOW_LINKS);
            requireEmpty(folder);
            Files.createDirectories(folder);
            // A killed export must not look like a whole one, so the files appear only once all are written.
            Path partial = Files.createTempDirectory(folder, ".partial-export-");
            boolean whole = false;
            try {
                write(
                        (path, _, executable, content) -> writeFile(partial.resolve(path), executable, content),
                        progress);
                try (Stream<Path> children = Files.list(partial)) {
                    for (Path child : children.toList()) {
                        Files.move(child, folder.resolve(child.getFileName()));
                    }
                }
                whole = true;
            } finally {
                UntrustedTree.remove(whole || existed ? partial : folder, Reopener.NONE);
            }
        } catch (IOException failure) {
            throw Refusals.io("export " + ref, failure);
        }
    }

    /** Writes a tar archive, and leaves the stream open. After a failure the archive lacks its end. */
    public void toTar(OutputStream out, Progress progress) {
        try {
            TarArchiveOutputStream tar = Tar.writerTo(out);
            long now = System.currentTimeMillis() / 1000 * 1000; // a fraction would cost each file a further header
            write(
                    (path, size, executable, content) -> {
                        TarArchiveEntry entry = new TarArchiveEntry(path, true);
                        entry.setSize(size);
                        entry.setMode(executable ? 0100755 : 0100644);
                        entry.setModTime(now);
                        tar.putArchiveEntry(entry);
                        content.writeTo(tar);
                        tar.closeArchiveEntry();
                    },
                    progress);
            tar.finish();
        } catch (IOException failure) {
            throw Refusals.io("export " + ref, failure);
        }
    }

    static void requireEmpty(Path folder) throws IOException {
        if (Files.exists(folder, NOFOLLOW_LINKS)
                && !(Files.isDirectory(folder) && PathUtils.isEmptyDirectory(folder))) {
            throw Refusals.invalid(
                    PlainPaths.quote(folder.toString()) + " exists and is not an empty folder; export to a new one");
        }
    }

    private long bytes() {
        return files.stream().mapToLong(ArtifactFile::size).sum();
    }

    private interface Target {
        void add(String path, long size, boolean executable, Durable.Content content) throws IOException;
    }

    private void write(Target target, Progress progress) throws IOException {
        progress.begin("Exporting", bytes());
        byte[] toml = manifest;
        if (toml != null) {
            target.add(Manifest.NAME, toml.length, false, out -> out.write(toml));
        }
        byte[] buffer = Blob.newBuffer();
        for (ArtifactFile file : files) {
            target.add(file.path(), file.size(), file.executable(), out -> {
                try (InputStream in = file.open()) {
                    copy(in, out, buffer, progress);
                }
            });
        }
    }

    private static void writeFile(Path file, boolean executable, Durable.Content content) throws IOException {
        Files.createDirectories(file.getParent());
        var mode = PosixFilePermissions.fromString(executable ? "rwxrwxrwx" : "rw-rw-rw-"); // less the umask
        try (OutputStream out = Channels.newOutputStream(
                Files.newByteChannel(file, Set.of(CREATE_NEW, WRITE), PosixFilePermissions.asFileAttribute(mode)))) {
            content.writeTo(out);
        }
    }

    private static void copy(InputStream in, OutputStream out, byte[] buffer, Progress progress) throws IOException {
        for (int length; (length = in.read(buffer)) >= 0; ) {
            out.write(buffer, 0, length);
            progress.advance(length);
        }
    }
}
