package dev.slotrun.relay.spi;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Release;
import dev.slotrun.relay.internal.release.ReleaseFiles;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Copies of releases in one folder of this machine, which no command can write. A copy runs only once it has been checked
 * against its hash, and is checked again after any change. Thread-safe.
 */
@TrustedPaths(OWN)
public final class ReleaseShelf {
    /** File times are coarse: a change soon after another may leave the same one. */
    private static final Duration CLOCK_GRAIN = Duration.ofSeconds(2);

    private static final String DRAFT = "draft-";

    private final Path folder;
    private final Map<String, Checked> checked = new ConcurrentHashMap<>();

    /** With when each of its files and folders last changed. Nobody can set that time back. */
    private record Checked(Releases.Opened opened, Map<Path, FileTime> changed) {}

    /** Writes a release's files into a folder that does not exist yet. */
    public interface Source {
        void writeTo(Path folder) throws IOException;
    }

    public ReleaseShelf(Path folder) {
        this.folder = folder;
    }

    /** The copy as it was last checked, if nothing in it has changed since. */
    public Optional<Releases.Opened> unchanged(String name) {
        return Optional.ofNullable(checked.get(name))
                .filter(known -> isUnchanged(known.changed()))
                .map(Checked::opened);
    }

    /**
     * Reads the whole copy. Nothing if it is missing, or a file was changed, removed, added or replaced by a link.
     *
     * @param late stands in if the release is older than locks
     */
    public Optional<Releases.Opened> check(String name, Release release, PackageLocks late) throws IOException {
        Instant settled = Instant.now().minus(CLOCK_GRAIN);
        List<Path> seen = new ArrayList<>();
        Path copy;
        try {
            copy = folder.toRealPath().resolve(name);
            if (!ReleaseFiles.isIntact(copy, release, seen)) {
                return Optional.empty();
            }
        } catch (NoSuchFileException gone) {
            return Optional.empty();
        }
        Checked before = checked.get(name);
        var opened = before != null && before.opened().release().equals(release)
                ? before.opened()
                : opened(release, Relay.load(copy, release.rules()), late);
        Map<Path, FileTime> changed = new HashMap<>();
        seen.forEach(path -> ReleaseFiles.changeTime(path)
                .filter(time -> time.toInstant().isBefore(settled))
                .ifPresent(time -> changed.put(path, time)));
        checked.put(name, new Checked(opened, changed.size() == seen.size() ? changed : Map.of()));
        return Optional.of(opened);
    }

    /**
     * Opens a copy, which is written anew unless it is intact. Releases that differ only in their records may share one.
     *
     * @throws RelayException if the source's files were altered too
     */
    public Releases.Opened fetch(String name, Release release, PackageLocks late, Source source) throws IOException {
        Optional<Releases.Opened> known = unchanged(name);
        return opened(release, (known.isPresent() ? known.get() : mend(name, release, late, source)).relay(), late);
    }

    public static RelayException altered(String version) {
        return new RelayException(
                RelayException.Reason.INVALID,
                "published Relay %s changed after publishing; restore it, or publish again".formatted(version));
    }

    private synchronized Releases.Opened mend(String name, Release release, PackageLocks late, Source source)
            throws IOException {
        Optional<Releases.Opened> there = unchanged(name);
        there = there.isPresent() ? there : check(name, release, late);
        if (there.isPresent()) {
            return there.get();
        }
        removeAbandonedDrafts();
        Path draft = folder.resolve(DRAFT + UUID.randomUUID());
        try {
            source.writeTo(draft);
            // Before it takes the name, under which another release's node may be running.
            if (!ReleaseFiles.isIntact(draft.toRealPath(), release, new ArrayList<>())) {
                throw altered(release.version());
            }
            UntrustedTree.remove(folder.resolve(name), Reopener.NONE);
            Files.move(draft, folder.resolve(name), ATOMIC_MOVE);
        } finally {
            UntrustedTree.remove(draft, Reopener.NONE);
        }
        return check(name, release, late).orElseThrow(() -> altered(release.version()));
    }

    private void removeAbandonedDrafts() throws IOException {
        long anHourAgo = Instant.now().minusSeconds(3600).toEpochMilli();
        try (DirectoryStream<Path> drafts = Files.newDirectoryStream(OwnFolders.makePrivate(folder), DRAFT + "*")) {
            for (Path draft : drafts) {
                if (draft.toFile().lastModified() < anHourAgo) {
                    UntrustedTree.remove(draft, Reopener.NONE);
                }
            }
        }
    }

    private static Releases.Opened opened(Release release, Relay relay, PackageLocks late) {
        return new Releases.Opened(release, relay, release.isOld() ? late : PackageLocks.published(release.locks()));
    }

    private static boolean isUnchanged(Map<Path, FileTime> changed) {
        return !changed.isEmpty()
                && changed.entrySet().stream()
                        .allMatch(
                                entry -> ReleaseFiles.changeTime(entry.getKey()).equals(Optional.of(entry.getValue())));
    }
}
