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
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.apache.commons.io.function.IOFunction;
import org.jspecify.annotations.Nullable;

/** Reads a folder, an archive or one file into an intake. Every problem of its names is reported before the store is touched. */
public final class Importer {
    private static final Pattern ARCHIVE_NAME = Pattern.compile("(?i)\\.(zip|tar|tgz|tbz2?|txz|tar\\.(gz|bz2|xz))$");
    /** Zips that programs open as they are, and that have no member to tell them by. */
    private static final Pattern ZIP_FORMAT_NAME =
            Pattern.compile("(?i)\\.(jar|war|apk|whl|egg|npz|pth?|ckpt|keras|kmz|numbers|pages|key|pbix|twbx)$");

    private final Intake intake;
    private final Bounds limits;
    private final Progress progress;

    /** An artifact that waits to be stored. Its files are by key, as they were found. */
    public record Imported(String id, Layout layout, SortedMap<String, Blob> files) {}

    private record Found(FolderScan scan, Manifest manifest) {}

    public Importer(Intake intake, Bounds limits, Progress progress) {
        this.intake = intake;
        this.limits = limits;
        this.progress = progress;
    }

    @TrustedPaths({CALLERS, OWN})
    public Imported folder(Path folder, @Nullable String id) throws IOException {
        Found found = find(folder, file -> file);
        FolderScan scan = found.scan();
        Manifest manifest = found.manifest();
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

    /**
     * Takes in an archive, or a single file.
     *
     * @param filename what it was called, if that is known
     * @param unpack whether an archive stands for its members
     */
    public Imported upload(InputStream source, @Nullable String filename, boolean unpack, @Nullable String id)
            throws IOException {
        progress.begin("Reading", -1);
        try (ArchiveTree tree = new ArchiveTree(intake, limits)) {
            ArchiveReader reader = new ArchiveReader(source, intake, limits);
            String subject = unpack && reader.packing != Packing.NONE ? "the archive" : "the file";
            String name = filename != null ? filename : FolderRules.defaultName(Objects.requireNonNullElse(id, "file"));
            try {
                if (unpack) {
                    unpack(reader, name, tree);
                } else {
                    reader.keep(name, tree);
                }
            } catch (ArchiveReader.Unreadable problem) {
                throw new ArtifactException(
                        Reason.INVALID, subject + " was not stored: " + problem.getMessage(), problem);
            }
            tree.layOut();
            Found found = find(tree.top(), file -> intake.fileOf(tree.blobAt(file)));
            String chosen = accept(subject, id, found.manifest(), found.scan(), tree.problems);
            SortedMap<String, Blob> files = new TreeMap<>(PlainPaths.ORDER);
            long total = 0; // a link counts as the file that it will become
            for (var file : found.scan().files.entrySet()) {
                Blob blob = tree.blobAt(file.getValue());
                total = limits.addBytes(total, blob.size());
                files.put(file.getKey(), blob);
            }
            if (unpack && reader.packing == Packing.NONE && total == 0) {
                // It is what a failed `tar | curl` sends.
                throw Refusals.invalid("nothing was stored: it is empty; send an archive, or a file with content");
            }
            return new Imported(chosen, FolderRules.layout(chosen, found.manifest(), files), files);
        }
    }

    private static void unpack(ArchiveReader reader, String name, ArchiveTree tree)
            throws IOException, ArchiveReader.Unreadable {
        if (ARCHIVE_NAME.matcher(name).find()) {
            if (reader.packing == Packing.NONE) {
                throw new ArchiveReader.Unreadable(
                        "it has an archive's name, and is no %s; pack it again, or rename it"
                                .formatted(ArchiveReader.KINDS),
                        null);
            }
            reader.read(tree);
        } else if (reader.packing == Packing.ZIP
                && ZIP_FORMAT_NAME.matcher(name).find()) {
            reader.keep(name, tree);
        } else {
            reader.readOrKeep(name, tree);
        }
    }

    /** {@code content} gives the file that holds an entry's bytes. */
    private Found find(Path folder, IOFunction<Path, Path> content) throws IOException {
        FolderScan scan = new FolderScan(folder, limits, false);
        List<String> problems = new ArrayList<>();
        Manifest manifest =
                scan.manifest == null ? Manifest.ABSENT : Manifest.read(content.apply(scan.manifest), problems);
        if (manifest.keepsMacFiles()) {
            scan = new FolderScan(folder, limits, true);
        }
        scan.problems.addAll(problems);
        return new Found(scan, manifest);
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
}
