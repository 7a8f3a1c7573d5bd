package dev.slotrun.artifacts.internal.intake;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.attribute.PosixFilePermission.OWNER_EXECUTE;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.artifacts.internal.model.Ids;
import dev.slotrun.artifacts.internal.model.Layout;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.PlainPaths;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.zip.GZIPInputStream;
import org.apache.commons.compress.compressors.gzip.GzipCompressorInputStream;
import org.jspecify.annotations.Nullable;

/** Reads a folder or an archive into an intake. Every problem of its names is reported before the store is touched. */
public final class Importer {
    static final int ZIP_MAGIC_BYTES = 4;
    /** What a zip's own headers may add to its files, for each entry. */
    private static final long ZIP_OVERHEAD = 1024;

    private final Intake intake;
    private final Bounds limits;
    private final Progress progress;

    /** An artifact that waits to be stored. Its files are by key, as they were found. */
    public record Imported(String id, Layout layout, SortedMap<String, Blob> files) {}

    public Importer(Intake intake, Bounds limits, Progress progress) {
        this.intake = intake;
        this.limits = limits;
        this.progress = progress;
    }

    @TrustedPaths({CALLERS, OWN})
    public Imported folder(Path folder, @Nullable String id) throws IOException {
        FolderScan scan = new FolderScan(folder, limits);
        Manifest manifest = scan.manifest == null ? Manifest.ABSENT : Manifest.read(scan.manifest, scan.problems);
        String chosen = accept("the folder " + PlainPaths.quote(folder.toString()), id, manifest, scan, List.of());
        long total = 0;
        for (Path file : scan.files.values()) {
            total = limits.addBytes(total, Files.size(file));
        }
        progress.begin("Reading", total);
        SortedMap<String, Blob> files = new TreeMap<>(PlainPaths.ORDER);
        for (var file : scan.files.entrySet()) {
            boolean executable = Files.getPosixFilePermissions(file.getValue()).contains(OWNER_EXECUTE);
            try (InputStream content = Files.newInputStream(file.getValue(), NOFOLLOW_LINKS)) {
                files.put(file.getKey(), intake.add(content, executable));
            }
        }
        return new Imported(chosen, FolderRules.layout(chosen, manifest, files), files);
    }

    public Imported archive(InputStream archive, @Nullable String id) throws IOException {
        progress.begin("Reading", -1);
        try (ArchiveTree tree = new ArchiveTree(intake, limits)) {
            unpack(new BufferedInputStream(archive, 1 << 16), tree);
            FolderScan scan = new FolderScan(tree.root, limits);
            Manifest manifest = scan.manifest == null
                    ? Manifest.ABSENT
                    : Manifest.read(intake.fileOf(tree.blobAt(scan.manifest)), scan.problems);
            String chosen = accept("the archive", id, manifest, scan, tree.problems);
            SortedMap<String, Blob> files = new TreeMap<>(PlainPaths.ORDER);
            long total = 0; // a link counts as the file that it will become
            for (var file : scan.files.entrySet()) {
                Blob blob = tree.blobAt(file.getValue());
                total = limits.addBytes(total, blob.size());
                files.put(file.getKey(), blob);
            }
            return new Imported(chosen, FolderRules.layout(chosen, manifest, files), files);
        }
    }

    private static String accept(
            String subject, @Nullable String id, Manifest manifest, FolderScan scan, List<String> earlier) {
        List<String> problems = new ArrayList<>(earlier);
        problems.addAll(scan.problems);
        boolean unreadable = problems.stream().anyMatch(problem -> problem.startsWith(Manifest.NAME));
        if (problems.isEmpty() || !scan.files.isEmpty()) {
            problems.addAll(FolderRules.problems(manifest, scan.files.keySet(), scan.folders));
        }
        String chosen = id != null ? id : manifest.id();
        if (chosen != null) {
            try {
                Ids.requireChosen(chosen);
            } catch (ArtifactException error) {
                problems.add(String.valueOf(error.getMessage()));
            }
        } else if (!unreadable) {
            problems.add("it has no id; give one with --id, or in " + Manifest.NAME);
        }
        if (chosen == null || !problems.isEmpty()) {
            throw Refusals.listing(Reason.INVALID, subject + " was not stored", problems);
        }
        return chosen;
    }

    private void unpack(InputStream in, ArchiveTree tree) throws IOException {
        in.mark(ZIP_MAGIC_BYTES);
        byte[] magic = in.readNBytes(ZIP_MAGIC_BYTES);
        in.reset();
        Path zip = isZip(magic) ? spool(in) : null;
        try {
            if (zip != null) {
                ZipReader.read(zip, tree, limits);
            } else if (GzipCompressorInputStream.matches(magic, magic.length)) {
                TarReader.read(new GZIPInputStream(in, 1 << 16), tree);
            } else {
                TarReader.read(in, tree);
            }
            tree.layOut();
        } catch (IOException | IllegalArgumentException error) {
            throw new ArtifactException(
                    Reason.INVALID,
                    "the archive was not stored: it is not a whole tar, tar.gz or zip (%s); pack it again"
                            .formatted(PlainPaths.quote(String.valueOf(error.getMessage()))),
                    error);
        }
    }

    static boolean isZip(byte[] magic) {
        return magic.length == ZIP_MAGIC_BYTES && magic[0] == 'P' && magic[1] == 'K' && magic[2] < ' ' && magic[3] > 0;
    }

    /** A zip's index is at its end, so it cannot be read as it arrives. */
    @TrustedPaths(OWN)
    private Path spool(InputStream in) throws IOException {
        Path file = intake.newPath();
        byte[] buffer = Blob.newBuffer();
        long total = 0;
        try (OutputStream out = Files.newOutputStream(file)) {
            for (int length; (length = in.read(buffer)) >= 0; ) {
                total += length;
                intake.expect(Math.max(0, total - total / 100 - ZIP_OVERHEAD * limits.entries()));
                intake.takeRoom(length);
                out.write(buffer, 0, length);
            }
        }
        return file;
    }
}
