package dev.slotrun.staging;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardOpenOption.CREATE_NEW;

import dev.slotrun.base.Growth;
import dev.slotrun.base.Posix;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.staging.Sharing.Use;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;

/** The working folder of one command, with the files that it is given. It is the service's alone until it is lent. */
@TrustedPaths(OWN)
public final class WorkTree implements Closeable {
    private static final int MAX_ENTRIES = 10_000;

    private final Path folder;
    private final Sharing sharing;
    private final Reopener reopener;
    private final Growth growth;
    private final Map<String, MessageDigest> files = new HashMap<>();
    private final Set<String> folders = new LinkedHashSet<>();
    private final Map<String, WorkChanges.Given> given = new HashMap<>();
    private WorkChanges changes = new WorkChanges(Map.of());
    private boolean isLent;
    private boolean isClosed;

    /** In a folder of the user's own below {@code area}, by which a disk that fills knows what each user holds. */
    public WorkTree(Path area, String user, Sharing sharing, Reopener reopener) throws IOException {
        Path own = area.resolve("work-" + user);
        if (!Files.isDirectory(own)) {
            try {
                Files.createDirectory(own);
            } catch (FileAlreadyExistsException made) {
                // For another of this user's commands, just now.
            }
        }
        sharing.allow(own, Use.PASS_THROUGH);
        folder = Files.createDirectory(own.resolve(UUID.randomUUID().toString().replace("-", "")));
        this.sharing = sharing;
        this.reopener = reopener;
        growth = new Growth(own);
        sharing.allow(folder, Use.WRITE_FOLDER);
    }

    public Path folder() {
        return folder;
    }

    public Set<String> paths() {
        return files.keySet();
    }

    /** Throws {@link IllegalArgumentException} for a path that is not plain, or that clashes with an earlier one. */
    public OutputStream create(String path) throws IOException {
        requireFresh();
        List<String> missing = new ArrayList<>();
        PlainPaths.problem(path).ifPresent(problem -> refuse(path, problem));
        for (String above = PlainPaths.parent(path);
                !above.isEmpty() && !folders.contains(above);
                above = PlainPaths.parent(above)) {
            missing.addFirst(above);
        }
        if (files.containsKey(path)
                || folders.contains(path)
                || missing.stream().anyMatch(files::containsKey)) {
            refuse(path, "is given twice, or is a file where another needs a folder; rename one");
        }
        if (files.size() + folders.size() + missing.size() >= MAX_ENTRIES) {
            refuse(path, "is past the limit of %d files and folders; send an archive".formatted(MAX_ENTRIES));
        }
        growth.add((1L + missing.size()) * Growth.ENTRY_BYTES);
        for (String above : missing) {
            sharing.allow(Files.createDirectory(folder.resolve(above)), Use.WRITE_FOLDER);
            folders.add(above);
        }
        MessageDigest digest = Sha256.newDigest();
        files.put(path, digest);
        OutputStream file = Files.newOutputStream(folder.resolve(path), CREATE_NEW);
        return new BufferedOutputStream(new DigestOutputStream(growth.watch(file), digest));
    }

    /**
     * Readies it for the slot, which has to own a file to replace it by a copy, or to set its mode.
     *
     * @return whether that takes a mount that shows the service's files as the slot's
     */
    public boolean lendTo(int uid) throws IOException {
        requireFresh();
        isLent = true;
        boolean needsMount = uid != Posix.uid() && Posix.uid() != 0 && !files.isEmpty();
        for (var file : files.entrySet()) {
            Path path = folder.resolve(file.getKey());
            given.put(file.getKey(), new WorkChanges.Given(Files.size(path), Sha256.hex(file.getValue())));
            handOver(path, 0660, uid);
        }
        // Without the setgid bit, which copytree would try to set on its copies. A slot has that group anyway.
        for (String below : folders) {
            handOver(folder.resolve(below), 0770, uid);
        }
        Posix.setMode(folder, 0770);
        return needsMount;
    }

    /** Call once the command's whole process tree is dead. Files in its output folder count as if they lay here. */
    public void take(Path outputDir, ResultCollector.Writer writer) {
        changes = new WorkChanges(given);
        changes.addFrom(folder, Set.of(), writer, reopener);
        changes.addFrom(outputDir, Set.of("result.json"), writer, reopener);
    }

    public WorkChanges changes() {
        return changes;
    }

    @Override
    public void close() throws IOException {
        if (!isClosed) {
            isClosed = true;
            UntrustedTree.remove(folder, reopener);
        }
    }

    private static void handOver(Path path, int mode, int uid) throws IOException {
        Posix.setMode(path, mode);
        if (Posix.uid() == 0) {
            Files.setAttribute(path, "unix:uid", uid);
        }
    }

    private void requireFresh() {
        if (isLent || isClosed) {
            throw new IllegalStateException("a working folder serves one command; make a new one");
        }
    }

    private static void refuse(String path, String problem) {
        throw new IllegalArgumentException("the file " + PlainPaths.quote(path) + " " + problem);
    }
}
