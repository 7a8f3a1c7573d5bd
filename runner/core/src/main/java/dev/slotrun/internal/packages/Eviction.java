package dev.slotrun.internal.packages;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import dev.slotrun.base.Durable;
import dev.slotrun.base.Freed;
import dev.slotrun.base.Mutex;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.StreamSupport;

/** Removes environments from one cache, beside the processes that use it. One that a step is using stays. */
@TrustedPaths(OWN)
public record Eviction(Path root) {
    /**
     * Removes those that meet none of these locks.
     *
     * @param keepsFirstFormat whether something may still be locked to an environment of the first format
     */
    public List<Freed> removeUnlocked(Collection<String> locks, boolean keepsFirstFormat, Freed.Terms terms)
            throws IOException {
        List<Lock> needed =
                locks.stream().filter(text -> !text.isEmpty()).map(Lock::parse).toList();
        List<Freed> freed = new ArrayList<>();
        for (Environment environment : all()) {
            boolean isNeeded = environment.folder().getFileName().toString().startsWith(PackageCache.FIRST_FORMAT)
                    ? keepsFirstFormat
                    : meetsAny(needed, environment);
            if (!isNeeded && Uses.lastUse(environment).isBefore(terms.usedBefore())) {
                remove(environment, terms.dryRun()).ifPresent(freed::add);
            }
        }
        return freed;
    }

    /** Removes those that were made for this user alone. */
    public List<Freed> removeAllOf(String user) throws IOException {
        List<Freed> freed = new ArrayList<>();
        for (Environment environment : all()) {
            if (Uses.isOf(user, environment)) {
                remove(environment, false).ifPresent(freed::add);
            }
        }
        return freed;
    }

    private static boolean meetsAny(List<Lock> locks, Environment environment) throws IOException {
        Map<String, String> pinnable = new HashMap<>();
        int local = 0;
        for (Path python : entries(environment.folder().resolve("lib"), "python*")) {
            if (Files.isDirectory(python.resolve("site-packages"))) {
                pinnable.putAll(Packages.versionsIn(python.resolve("site-packages")));
                for (Path record : entries(python.resolve("site-packages"), "*.dist-info")) {
                    local += Files.exists(record.resolve("direct_url.json")) ? 1 : 0;
                }
            }
        }
        // A lock has no pin for a local file that the requirements name.
        int least = pinnable.size() - local;
        return locks.stream()
                .anyMatch(lock -> lock.isMetBy(pinnable) && lock.pins().size() >= least);
    }

    private Optional<Freed> remove(Environment environment, boolean dryRun) throws IOException {
        String name = environment.folder().getFileName().toString();
        // Named like an installation's work, so that the next one clears away what a kill leaves.
        String key = "v0-" + UUID.randomUUID();
        Path doomed = root.resolve(key + PackageCache.WORK + "removed");
        long bytes = UntrustedTree.diskBytes(environment.folder());
        try (Closeable _ = Mutex.lock(root.resolve(key + ".lock"))::delete) {
            try (Closeable alone = Uses.tryTakeAlone(environment).orElse(null)) {
                if (alone == null) {
                    return Optional.empty();
                }
                if (!dryRun) {
                    Files.move(environment.folder(), doomed, ATOMIC_MOVE);
                    Durable.sync(root);
                    Files.deleteIfExists(Uses.noteOf(environment));
                }
            }
            UntrustedTree.remove(doomed, Reopener.NONE);
        }
        return Optional.of(new Freed("packages", name, bytes));
    }

    private List<Environment> all() throws IOException {
        return entries(root, "v[12]-*").stream()
                .filter(entry -> entry.getFileName().toString().matches("v.-\\p{XDigit}+"))
                .map(Environment::new)
                .toList();
    }

    private static List<Path> entries(Path folder, String glob) throws IOException {
        try (DirectoryStream<Path> found = Files.newDirectoryStream(folder, glob)) {
            return StreamSupport.stream(found.spliterator(), false).sorted().toList();
        } catch (NoSuchFileException none) {
            return List.of();
        }
    }
}
