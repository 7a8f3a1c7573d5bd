package dev.slotrun.upkeep;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import dev.slotrun.artifacts.Storage;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Durable;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Posix;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.Records;
import dev.slotrun.temporal.SharedStore;
import dev.slotrun.upkeep.internal.Label;
import dev.slotrun.upkeep.internal.Unpacker;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;
import org.jspecify.annotations.Nullable;

/** Makes a site of a backup, in places that hold nothing. If it fails, they hold nothing again. */
@TrustedPaths(CALLERS)
public record Restore(Path stateDir, Path docsDir, @Nullable SharedStore store) {

    private static final String IN_A_FOLDER = "file://";
    /** A disk of its own has the first, and a command that has only looked leaves the second. */
    private static final Set<String> AS_GOOD_AS_NOTHING = Set.of("lost+found", "in-use.lock");

    /** While it exists, the state folder is half restored. */
    private static final String MARKER = "restoring";

    static void requireNoneCutOff(Path stateDir) {
        if (Files.exists(stateDir.resolve(MARKER))) {
            throw new IllegalArgumentException(stateDir
                    + " holds a restore that has not finished; empty it and the docs folder, and restore again");
        }
    }

    /** Returns a sentence for each thing that was left out. */
    public List<String> from(Path file) throws IOException {
        if (!Files.isRegularFile(file)) {
            throw new IllegalArgumentException(
                    "there is no file %s; name one that `slotrun backup` wrote".formatted(file));
        }
        // All of it first, since only its end tells whether it is whole.
        Label label = check(file);
        if (label.hasStore() != (store != null)) {
            throw new IllegalArgumentException(
                    label.hasStore()
                            ? "%s holds a cluster's store; pass --store, with an empty one".formatted(file)
                            : "%s holds no cluster's store; leave out --store".formatted(file));
        }
        requireEmpty();
        Unpacker.Owners owners = ownersFor(label);
        Path docs = OwnFolders.makeReadable(docsDir.toAbsolutePath()).toRealPath();
        OwnFolders.makeReadable(Objects.requireNonNull(stateDir.toAbsolutePath().getParent()));
        Path state = OwnFolders.makePrivate(stateDir).toRealPath();
        requireApart(docs, state);
        if (owners.asRoot() && owners.uid() != 0) {
            requireReachable(state, owners.uid());
            requireReachable(docs, owners.uid());
        }
        List<String> leftOut = new ArrayList<>();
        Durable.replace(state.resolve(MARKER), new byte[0]);
        try {
            unpack(file, state, docs, owners, leftOut);
        } catch (IOException | RuntimeException failure) {
            undo(state, docs, failure);
            throw failure;
        }
        StateOwner.become(state);
        Records.relocate(state, label.docs(), docs);
        new Deployment(docs, store == null ? null : store.storage().url(), List.of(), 0, null).writeTo(state);
        Files.delete(state.resolve(MARKER));
        Durable.sync(state);
        return leftOut;
    }

    private static Label check(Path file) throws IOException {
        try (InputStream raw = Files.newInputStream(file)) {
            try {
                InputStream plain = unzipped(raw);
                var tar = new TarArchiveInputStream(plain, "UTF-8");
                TarArchiveEntry first = tar.getNextEntry();
                if (first == null || !first.getName().equals(Label.NAME)) {
                    throw new IOException("it has no " + Label.NAME);
                }
                Label label = Label.parse(tar.readNBytes(1 << 16));
                plain.transferTo(OutputStream.nullOutputStream());
                return label;
            } catch (IOException unreadable) {
                throw new IllegalArgumentException(
                        "%s is not a whole backup (%s); copy it again, as `slotrun backup` wrote it"
                                .formatted(file, Objects.requireNonNullElse(unreadable.getMessage(), "it ends early")),
                        unreadable);
            }
        }
    }

    private static InputStream unzipped(InputStream file) throws IOException {
        return new BufferedInputStream(new GZIPInputStream(file, 1 << 16), 1 << 16);
    }

    private static void requireApart(Path docs, Path state) {
        if (docs.startsWith(state)) {
            throw new IllegalArgumentException(
                    "the docs folder lies in the state folder, which no command may see; choose another");
        }
    }

    /** The last of a restore is done as the service's account. */
    private static void requireReachable(Path folder, int uid) throws IOException {
        for (Path above = folder.getParent(); above != null; above = above.getParent()) {
            FileStatus status = FileStatus.of(above);
            if (status.uid() != uid && (status.mode() & 011) == 0) {
                throw new IllegalArgumentException(
                        "%s is closed to the service's account, %s; restore into another place, or open it"
                                .formatted(above, Posix.nameOf(uid, "uid " + uid)));
            }
        }
    }

    private void requireEmpty() throws IOException {
        requireNoneCutOff(stateDir);
        requireApart(
                docsDir.toAbsolutePath().normalize(), stateDir.toAbsolutePath().normalize());
        for (Path folder : List.of(stateDir, docsDir)) {
            if (Files.exists(folder)
                    && (!Files.isDirectory(folder) || !contentOf(folder).isEmpty())) {
                throw new IllegalArgumentException(
                        "%s is not an empty folder, and a restore replaces nothing; move it away, or choose another"
                                .formatted(folder));
            }
        }
        for (String folder : store == null ? List.<String>of() : SharedStore.folders()) {
            if (store != null && !store.storage().list(folder, "", 1).isEmpty()) {
                throw new IllegalArgumentException(
                        "the store %s is not empty, and a restore replaces nothing; choose another"
                                .formatted(store.storage().url()));
            }
        }
    }

    /** The service's account is the owner of a state folder that exists, and else the one of the same name or number. */
    private Unpacker.Owners ownersFor(Label label) throws IOException {
        boolean asRoot = Posix.uid() == 0;
        if (Files.exists(stateDir)) {
            FileStatus folder = FileStatus.of(stateDir);
            return new Unpacker.Owners(label.uid(), label.gid(), folder.uid(), folder.gid(), asRoot);
        }
        return new Unpacker.Owners(
                label.uid(),
                label.gid(),
                Posix.uidOf(label.account()).orElse(label.uid()),
                Posix.gidOf(label.account()).orElse(label.gid()),
                asRoot);
    }

    private void unpack(Path file, Path state, Path docs, Unpacker.Owners owners, List<String> leftOut)
            throws IOException {
        try (var tar = new TarArchiveInputStream(unzipped(Files.newInputStream(file)), "UTF-8");
                var intoState = new Unpacker(state, owners, leftOut::add);
                var intoDocs = new Unpacker(docs, owners, leftOut::add)) {
            for (TarArchiveEntry entry = tar.getNextEntry(); entry != null; entry = tar.getNextEntry()) {
                switch (entry.getName().split("/", 2)[0]) {
                    case Label.NAME -> {}
                    case "state" -> intoState.write(entry, tar);
                    case "docs" -> {
                        // Or what a step wrote would pass for the service's own records.
                        if (docs.resolve(String.join("/", Unpacker.pathOf(entry.getName())))
                                .startsWith(state)) {
                            throw new IllegalArgumentException(
                                    "the backup's docs folder has something at %s; choose another --state-dir"
                                            .formatted(state));
                        }
                        intoDocs.write(entry, tar);
                    }
                    case "store" -> upload(String.join("/", Unpacker.pathOf(entry.getName())), tar, state);
                    default -> throw new IOException(file + " has an entry that no backup has");
                }
            }
            intoState.sync();
            intoDocs.sync();
            syncRunsDisk(docs, owners);
        }
        if (store != null) {
            Set<String> written = new HashSet<>(SharedStore.folders());
            written.addAll(List.of(store.noteRestore(), "drafts"));
            String url = store.storage().url();
            if (owners.asRoot() && url.startsWith(IN_A_FOLDER)) {
                handOver(Path.of(url.substring(IN_A_FOLDER.length())), written, owners.uid());
            }
        }
    }

    private static void syncRunsDisk(Path docs, Unpacker.Owners owners) throws IOException {
        if (Files.isDirectory(docs.resolve(Backup.RUNS), LinkOption.NOFOLLOW_LINKS)) {
            try (var runs = new Unpacker(docs.resolve(Backup.RUNS), owners, _ -> {})) {
                runs.sync();
            }
        }
    }

    /** The files of a store in a folder are private to whoever wrote them. */
    private static void handOver(Path folder, Set<String> written, int uid) throws IOException {
        if (uid != 0) {
            try (Descriptor top = Descriptor.openFolder(folder.toRealPath())) {
                new UntrustedTree(top, UntrustedTree.Limits.of(Long.MAX_VALUE, 0), Reopener.NONE).walk(entry -> {
                    boolean isRestored = written.contains(entry.path().split("/", 2)[0]);
                    if (isRestored && !entry.status().isLink()) {
                        Files.setAttribute(entry.descriptor().path(), "unix:uid", uid);
                    }
                    return isRestored;
                });
            }
        }
    }

    private void upload(String key, InputStream content, Path scratch) throws IOException {
        Storage storage = Objects.requireNonNull(store).storage();
        Path file = scratch.resolve(Durable.DRAFT + "object");
        try {
            Files.copy(content, file);
            storage.upload(key, file);
        } finally {
            Files.deleteIfExists(file);
        }
    }

    private void undo(Path state, Path docs, Exception failure) {
        try {
            if (store != null) {
                for (String folder : SharedStore.folders()) {
                    store.storage().deleteBelow(folder);
                }
            }
            for (Path folder : List.of(docs, state)) {
                for (Path entry : contentOf(folder)) {
                    UntrustedTree.remove(entry, Reopener.NONE);
                }
            }
        } catch (IOException stuck) {
            failure.addSuppressed(stuck);
        }
    }

    /** Of a disk that is mounted there for the runs, only what it holds counts. */
    private static List<Path> contentOf(Path folder) throws IOException {
        List<Path> content = new ArrayList<>();
        try (Stream<Path> entries = Files.list(folder)) {
            for (Path entry : entries.toList()) {
                if (entry.endsWith(Backup.RUNS) && !deviceOf(entry).equals(deviceOf(folder.toRealPath()))) {
                    content.addAll(contentOf(entry));
                } else if (!AS_GOOD_AS_NOTHING.contains(entry.getFileName().toString())) {
                    content.add(entry);
                }
            }
        }
        return content;
    }

    private static Object deviceOf(Path path) throws IOException {
        return Files.getAttribute(path, "unix:dev", LinkOption.NOFOLLOW_LINKS);
    }
}
