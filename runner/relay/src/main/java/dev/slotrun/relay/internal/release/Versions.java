package dev.slotrun.relay.internal.release;

import static dev.slotrun.relay.RelayException.Reason.CONFLICT;
import static dev.slotrun.relay.RelayException.Reason.STORAGE;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.FileStatus;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.JsonText;
import dev.slotrun.relay.Problem;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Release;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.spi.PackageLocks;
import dev.slotrun.relay.spi.Relay;
import dev.slotrun.relay.spi.Releases;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads the releases of one Relay's folder. Thread-safe. */
final class Versions {
    static final String ACTIVE = "active.json";
    static final String SHELVES = ".relay_releases";

    private static final Pattern VERSION = Pattern.compile("v[1-9][0-9]{0,8}");

    /** File times are coarse: a change soon after another may leave the same one. */
    private static final Duration CLOCK_GRAIN = Duration.ofSeconds(2);

    /** A checked release, with when each of its files and folders last changed. Nobody can set that time back. */
    private record Checked(Releases.Opened opened, Map<Path, FileTime> changed) {}

    final Path source;
    final String workspace;
    final Path folder;
    private final NodeRunner nodes;
    private final Map<String, Checked> checked = new ConcurrentHashMap<>();

    /** {@code source} is {@code <docs>/Workflow/<name>}, with no link above its name. */
    Versions(Path source, NodeRunner nodes) {
        this.source = source;
        this.nodes = nodes;
        workspace = "Workflow/" + source.getFileName();
        folder = real(source.resolveSibling(SHELVES))
                .resolve(ReleaseFiles.hash(workspace).substring(0, 16));
    }

    /** Only for a path that no command can have changed. A missing one is its own real path. */
    static Path real(Path operators) {
        try {
            return operators.toRealPath();
        } catch (IOException missing) {
            return operators;
        }
    }

    /** Closes a release of format 1, which kept no trace of which of its files were private. */
    static void closeIfOld(Path copy) throws IOException {
        if (VERSION.matcher(copy.getFileName().toString()).matches()
                && ReleaseAccess.isPublic(FileStatus.of(copy, NOFOLLOW_LINKS))
                && JsonText.readObject(Files.readAllBytes(copy.resolve(ReleaseFiles.RECORD)))
                                .get("format")
                        instanceof Integer format
                && format == 1) {
            ReleaseAccess.close(copy);
        }
    }

    /** A command may have made the link, to have the service read what it cannot. */
    List<Problem> placeProblems() {
        return Files.isSymbolicLink(source)
                ? List.of(new Problem(".", 0, 0, "", "the Relay's folder is a link", "put the folder itself there"))
                : List.of();
    }

    Optional<String> activeVersion() {
        Path file = folder.resolve(ACTIVE);
        try {
            if (JsonText.readObject(Files.readAllBytes(file)).get("version") instanceof String version
                    && VERSION.matcher(version).matches()) {
                return Optional.of(version);
            }
            return Optional.empty();
        } catch (AccessDeniedException closed) {
            throw unreadable(closed);
        } catch (IOException missingOrDamaged) {
            // The remedy is the same for both: publish.
            return Optional.empty();
        }
    }

    /** The names of the version folders, oldest first. */
    List<String> versions() {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.map(entry -> entry.getFileName().toString())
                    .filter(VERSION.asMatchPredicate())
                    .sorted(Comparator.comparingInt(Versions::number))
                    .toList();
        } catch (NoSuchFileException none) {
            return List.of();
        } catch (IOException error) {
            throw unreadable(error);
        }
    }

    static int number(String version) {
        return Integer.parseInt(version.substring(1));
    }

    /** Leaves out a release whose record is damaged, so that the others can still be seen. */
    Releases.History history() {
        List<Release> releases = new ArrayList<>();
        versions().forEach(version -> record(version).ifPresent(releases::add));
        return new Releases.History(activeVersion().orElse(null), releases);
    }

    Releases.Opened open(@Nullable String wanted) {
        String version = wanted != null
                ? wanted
                : activeVersion()
                        .orElseThrow(() -> new RelayException(
                                CONFLICT,
                                "nothing is published for %s; publish it with `slotrun relay publish`"
                                        .formatted(workspace)));
        Checked known = checked.get(version);
        if (known != null && isUnchanged(known.changed())) {
            return known.opened();
        }
        if (!VERSION.matcher(version).matches() || !Files.isDirectory(folder.resolve(version), NOFOLLOW_LINKS)) {
            throw new RelayException(
                    CONFLICT,
                    "%s has no version '%.40s'; its versions are %s".formatted(workspace, version, versions()));
        }
        try {
            return check(version);
        } catch (IOException error) {
            throw unreadable(error);
        } catch (UncheckedIOException error) {
            throw unreadable(Objects.requireNonNull(error.getCause()));
        }
    }

    private Releases.Opened check(String version) throws IOException {
        Path copy = folder.resolve(version);
        ReleaseAccess.openToScripts(copy, nodes);
        Instant settled = Instant.now().minus(CLOCK_GRAIN);
        Map<Path, FileTime> changed = new HashMap<>();
        try (Stream<Path> all = Files.walk(copy)) {
            for (Path path : all.toList()) {
                changed.put(path, changeTime(path));
            }
        }
        Release release = record(version).orElseThrow(() -> ReleaseFiles.altered(version));
        ReleaseFiles.verify(copy, release);
        Checked before = checked.get(version);
        var opened = before != null && before.opened().release().equals(release)
                ? before.opened()
                : new Releases.Opened(
                        release,
                        Relay.load(copy, release.rules()),
                        release.isOld() ? new LateLocks(copy) : PackageLocks.published(release.locks()));
        boolean trusted =
                changed.values().stream().allMatch(time -> time.toInstant().isBefore(settled));
        checked.put(version, new Checked(opened, trusted ? changed : Map.of()));
        return opened;
    }

    private Optional<Release> record(String version) {
        try {
            Path file = folder.resolve(version).resolve(ReleaseFiles.RECORD);
            return Optional.of(ReleaseFiles.fromJson(Files.readAllBytes(file)))
                    .filter(release -> release.version().equals(version));
        } catch (AccessDeniedException closed) {
            throw unreadable(closed);
        } catch (IOException missingOrDamaged) {
            return Optional.empty();
        }
    }

    private static boolean isUnchanged(Map<Path, FileTime> changed) {
        try {
            for (Map.Entry<Path, FileTime> entry : changed.entrySet()) {
                if (!changeTime(entry.getKey()).equals(entry.getValue())) {
                    return false;
                }
            }
            return !changed.isEmpty();
        } catch (IOException gone) {
            return false;
        }
    }

    static FileTime changeTime(Path path) throws IOException {
        return (FileTime) Files.getAttribute(path, "unix:ctime", NOFOLLOW_LINKS);
    }

    private RelayException unreadable(IOException error) {
        return new RelayException(
                STORAGE,
                "cannot read the releases of %s (%s); check the disk and the permissions"
                        .formatted(workspace, IoErrors.describe(error)),
                error);
    }
}
