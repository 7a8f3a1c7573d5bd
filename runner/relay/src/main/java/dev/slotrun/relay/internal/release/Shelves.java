package dev.slotrun.relay.internal.release;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import dev.slotrun.base.Durable;
import dev.slotrun.base.Freed;
import dev.slotrun.base.Lease;
import dev.slotrun.base.Mutex;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.Records;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Release;
import dev.slotrun.relay.spi.Relay;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** The releases of every Relay of a docs folder, also of those whose own folder is gone. */
@TrustedPaths(OWN)
public record Shelves(Path docs) {
    /** Decides on a release that is not active. */
    @FunctionalInterface
    public interface Guard {
        /** Runs the removal and returns true, unless a run needs the release. */
        boolean ifUnused(Path copy, Removal removal) throws IOException;
    }

    /** Takes a release out of sight, at one stroke. */
    @FunctionalInterface
    public interface Removal {
        void run() throws IOException;
    }

    public Path copyOf(String folderName, String version) {
        return Versions.folderOf(workflows().resolve(folderName)).resolve(version);
    }

    /** Unchecked against its hash. Nothing if it could not run anyway. */
    public static Optional<Relay> load(Path copy) {
        try {
            return recordOf(copy).map(release -> Relay.load(copy, release.rules()));
        } catch (RelayException altered) {
            return Optional.empty();
        }
    }

    public Records.Freeing free(Freed.Terms terms, Guard guard) throws IOException {
        List<Freed> freed = new ArrayList<>();
        Set<String> locks = new HashSet<>();
        boolean keptAnOldOne = false;
        for (Path shelf : entries(Versions.real(workflows().resolve(Versions.SHELVES)))) {
            for (Path kept : freeIn(shelf, terms, guard, freed)) {
                Optional<Release> release = recordOf(kept);
                release.ifPresent(known -> locks.addAll(known.locks().values()));
                keptAnOldOne |= release.filter(Release::isOld).isPresent();
                for (Path late : entries(locksOf(kept))) {
                    if (late.toString().endsWith(".txt")) {
                        locks.add(Files.readString(late));
                    }
                }
            }
        }
        return new Records.Freeing(freed, locks, keptAnOldOne);
    }

    /** Returns those that stay. The last one does, or the next would get its number. */
    private static List<Path> freeIn(Path shelf, Freed.Terms terms, Guard guard, List<Freed> freed) throws IOException {
        if (entries(shelf).isEmpty()) {
            return List.of();
        }
        // Under the publisher's lock and in its place for drafts, so that it clears away what a kill leaves.
        try (Lease _ = Mutex.lock(shelf.resolve(".lock"))) {
            Path draft = shelf.resolve(".draft");
            List<Path> copies = entries(shelf).stream()
                    .filter(entry -> Versions.VERSION
                            .matcher(entry.getFileName().toString())
                            .matches())
                    .sorted(Comparator.comparingInt(
                            copy -> Versions.number(copy.getFileName().toString())))
                    .toList();
            Optional<Path> active = Versions.activeIn(shelf).map(shelf::resolve);
            List<Path> kept = new ArrayList<>();
            for (int at = 0; at < copies.size(); at++) {
                Path copy = copies.get(at);
                boolean mayGo = at + 1 < copies.size()
                        && active.filter(other -> !other.equals(copy)).isPresent()
                        && recordOf(copies.get(at + 1))
                                .map(Release::publishedAt)
                                .orElse(Instant.MIN)
                                .isBefore(terms.usedBefore());
                if (!mayGo) {
                    kept.add(copy);
                    continue;
                }
                String workspace = recordOf(copy).map(Release::workspace).orElse(shelf.toString());
                var gone = new Freed("release", workspace + " " + copy.getFileName(), UntrustedTree.diskBytes(copy));
                if (guard.ifUnused(copy, terms.dryRun() ? () -> {} : () -> hide(copy, draft))) {
                    freed.add(gone);
                } else {
                    kept.add(copy);
                }
                if (!terms.dryRun()) {
                    UntrustedTree.remove(draft, Reopener.NONE);
                }
            }
            return kept;
        }
    }

    private static void hide(Path copy, Path draft) throws IOException {
        UntrustedTree.remove(draft, Reopener.NONE);
        Files.move(copy, draft, ATOMIC_MOVE);
        UntrustedTree.remove(locksOf(copy), Reopener.NONE);
        Durable.sync(Objects.requireNonNull(copy.getParent()));
    }

    private static Optional<Release> recordOf(Path copy) {
        try {
            return Optional.of(ReleaseFiles.fromJson(Files.readAllBytes(copy.resolve(ReleaseFiles.RECORD))));
        } catch (IOException missingOrDamaged) {
            return Optional.empty();
        }
    }

    private static Path locksOf(Path copy) {
        return copy.resolveSibling(copy.getFileName() + ".locks");
    }

    private Path workflows() {
        return Versions.real(docs.resolve("Workflow"));
    }

    private static List<Path> entries(Path folder) throws IOException {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.sorted().toList();
        } catch (NoSuchFileException | NotDirectoryException none) {
            return List.of();
        }
    }
}
