package dev.slotrun.relay.release;

import static dev.slotrun.relay.RelayException.Reason.INVALID;
import static dev.slotrun.relay.RelayException.Reason.STORAGE;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.slotrun.base.Posix;
import dev.slotrun.internal.Folders;
import dev.slotrun.internal.JsonText;
import dev.slotrun.relay.InvalidRelayException;
import dev.slotrun.relay.Problem;
import dev.slotrun.relay.Relay;
import dev.slotrun.relay.RelayCheck;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.service.Release;
import dev.slotrun.relay.service.Releases.Publication;
import dev.slotrun.staging.Reopener;
import dev.slotrun.staging.Trees;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** One publication. It checks and hashes the copy, not the source, which someone may be editing meanwhile. */
final class Publisher {
    private static final Set<String> LEFT_OUT = Set.of("runs", "logs", "webhooks");

    private final ReleaseShelf shelf;
    private final Path draft;
    private final List<String> files = new ArrayList<>();
    private final List<Problem> problems = new ArrayList<>();

    Publisher(ReleaseShelf shelf) {
        this.shelf = shelf;
        this.draft = shelf.folder.resolve(".draft");
    }

    Publication publish(NodeRunner nodes, String user) {
        // A file lock keeps out other processes, but not other threads.
        synchronized (shelf) {
            try {
                Path lockFile = Folders.makeReadable(shelf.folder).resolve(".lock");
                try (FileChannel channel = FileChannel.open(lockFile, CREATE, WRITE);
                        FileLock _ = channel.lock()) {
                    handOver(Objects.requireNonNull(shelf.folder.getParent()));
                    handOver(shelf.folder);
                    handOver(lockFile);
                    try {
                        Trees.remove(draft, Reopener.NONE);
                        return freeze(nodes, user);
                    } finally {
                        Trees.remove(draft, Reopener.NONE);
                    }
                }
            } catch (IOException error) {
                throw new RelayException(
                        STORAGE,
                        "cannot publish %s (%s); check the disk and the permissions"
                                .formatted(shelf.workspace, Folders.describe(error)),
                        error);
            }
        }
    }

    private Publication freeze(NodeRunner nodes, String user) throws IOException {
        Folders.makeReadable(draft);
        problems.addAll(shelf.placeProblems());
        copy(shelf.source, "");
        files.sort(ReleaseFiles.BYTE_ORDER);
        Relay relay = checkCopy(nodes, user);
        String hash = ReleaseFiles.hash(draft, files);
        Optional<Release> same = intactActive().filter(active -> active.hash().equals(hash));
        if (same.isPresent()) {
            return new Publication(same.get(), false);
        }
        int last =
                shelf.versions().stream().mapToInt(ReleaseShelf::number).max().orElse(0);
        var release = new Release(
                "v" + (last + 1),
                shelf.workspace,
                hash,
                Instant.now().truncatedTo(ChronoUnit.MILLIS),
                relay.manifest().functions(),
                relay.plan().outputId(),
                List.copyOf(files));
        setMode(Files.write(draft.resolve(ReleaseFiles.RECORD), ReleaseFiles.toJson(release)), "r--r--r--");
        try (Stream<Path> all = Files.walk(draft)) {
            for (Path path : all.toList()) {
                settle(path);
            }
        }
        Files.move(draft, shelf.folder.resolve(release.version()), ATOMIC_MOVE);
        // On the first publication, all three are new.
        for (Path above : List.of(shelf.folder, shelf.folder.resolve(".."), shelf.folder.resolve("../.."))) {
            sync(above);
        }
        Files.write(draft, JsonText.write(JsonText.object("version", release.version())));
        settle(setMode(draft, "rw-r--r--"));
        Files.move(draft, shelf.folder.resolve(ReleaseShelf.ACTIVE), ATOMIC_MOVE);
        sync(shelf.folder);
        return new Publication(release, true);
    }

    private Relay checkCopy(NodeRunner nodes, String user) {
        if (problems.isEmpty()) {
            try {
                return RelayCheck.load(draft, nodes, user);
            } catch (InvalidRelayException invalid) {
                problems.addAll(invalid.problems());
            }
        }
        throw new InvalidRelayException(Path.of(shelf.workspace), problems);
    }

    /** An active release that was altered or lost counts as none, so that publishing again mends it. */
    private Optional<Release> intactActive() {
        try {
            return Optional.of(shelf.open(null).release());
        } catch (RelayException refused) {
            if (refused.reason() == INVALID || refused.reason() == RelayException.Reason.CONFLICT) {
                return Optional.empty();
            }
            throw refused;
        }
    }

    private void copy(Path folder, String prefix) throws IOException {
        try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder)) {
            for (Path entry : entries) {
                String name = prefix + entry.getFileName();
                if (name.startsWith(".", prefix.length()) || LEFT_OUT.contains(name)) {
                    continue;
                }
                if (name.equals(ReleaseFiles.RECORD)) {
                    refuse(name, "a release keeps its own record under this name", "rename it");
                } else if (!entry.equals(folder.resolve(entry.getFileName().toString()))) {
                    refuse(name, "its name is not UTF-8", "rename it");
                } else if (Files.isDirectory(entry, NOFOLLOW_LINKS)) {
                    copy(entry, name + "/");
                } else if (Files.isRegularFile(entry, NOFOLLOW_LINKS)) {
                    copyFile(entry, name);
                } else {
                    // Following a link would hand the scripts whatever the service can read.
                    refuse(name, "a release holds no links or special files", "put the file itself there");
                }
            }
        }
    }

    private void copyFile(Path file, String name) throws IOException {
        Path target = draft.resolve(name);
        Folders.makeReadable(Objects.requireNonNull(target.getParent()));
        try (InputStream in = Files.newInputStream(file, NOFOLLOW_LINKS)) {
            Files.copy(in, target);
        }
        setMode(target, Files.isExecutable(file) ? "r-xr-xr-x" : "r--r--r--");
        files.add(name);
    }

    private void refuse(String name, String message, String fix) {
        problems.add(new Problem(name, 0, 0, "", message, fix));
    }

    private void settle(Path path) throws IOException {
        handOver(path);
        sync(path);
    }

    /** What root publishes goes to the owner of {@code Workflow}, or a service without root could never publish again. */
    private void handOver(Path path) throws IOException {
        if (Posix.uid() == 0) {
            Object owner = Files.getAttribute(Objects.requireNonNull(shelf.source.getParent()), "unix:uid");
            Files.setAttribute(path, "unix:uid", owner, NOFOLLOW_LINKS);
        }
    }

    private static Path setMode(Path path, String mode) throws IOException {
        return Files.setPosixFilePermissions(path, PosixFilePermissions.fromString(mode));
    }

    private static void sync(Path path) throws IOException {
        try (FileChannel channel = FileChannel.open(path)) {
            channel.force(true);
        }
    }
}
