package dev.slotrun.spi;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Freed;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.internal.packages.Eviction;
import dev.slotrun.internal.packages.PackageCache;
import dev.slotrun.internal.site.SlotNumbers;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Frees what runners on a state folder have come to hold, from another process and while they run.
 *
 * @param packageCaches as {@link #packageCachesHere} was for those runners
 */
public record Reclaimer(Path stateDir, List<Path> packageCaches) {
    private static final UntrustedTree.Limits ANY_TREE = new UntrustedTree.Limits(512, Long.MAX_VALUE, 0);

    /** A deleted user's slot, with whatever keeps its uid from being reused, or else null. */
    public record RetiredSlot(
            int uid, String lastUser, @Nullable String obstacle) {}

    /** Where this process's runners keep package environments. */
    public static List<Path> packageCachesHere() {
        return PackageCache.mayMove()
                ? PackageCache.places()
                : PackageCache.places().subList(0, 1);
    }

    /** Removes the environments that no step is using and that none of these locks needs. */
    public List<Freed> freePackages(Collection<String> locks, boolean keepsFirstFormat, Freed.Terms terms)
            throws IOException {
        List<Freed> freed = new ArrayList<>();
        for (Eviction cache : ownCaches()) {
            freed.addAll(cache.removeUnlocked(locks, keepsFirstFormat, terms));
        }
        return freed;
    }

    public List<Freed> freePackagesOf(String user) throws IOException {
        List<Freed> freed = new ArrayList<>();
        for (Eviction cache : ownCaches()) {
            freed.addAll(cache.removeAllOf(user));
        }
        return freed;
    }

    public boolean hasSlot(String user) throws IOException {
        return new SlotNumbers(stateDir).has(user);
    }

    /** The user's next command gets another slot. False while one is running. */
    public boolean retireSlot(String user) throws IOException {
        return new SlotNumbers(stateDir).retire(user);
    }

    /**
     * Frees each retired slot whose uid has no process, and no file in these folders. Returns those, and the others.
     *
     * @param firstUid of the runners' range
     */
    public List<RetiredSlot> freeSlots(int firstUid, List<Path> folders, boolean dryRun) throws IOException {
        var numbers = new SlotNumbers(stateDir);
        Map<Integer, String> retired = numbers.retired();
        if (retired.isEmpty()) {
            return List.of();
        }
        Map<Integer, String> traces = processesByOwner();
        String unseen = null;
        for (Path folder : folders) {
            try {
                addFilesByOwner(folder, traces);
            } catch (UntrustedTree.TooLarge | AccessDeniedException hidden) {
                unseen = "not all of %s can be searched: %s".formatted(folder, IoErrors.describe(hidden));
            }
        }
        List<RetiredSlot> slots = new ArrayList<>();
        for (var slot : retired.entrySet()) {
            int uid = firstUid + slot.getKey();
            slots.add(new RetiredSlot(uid, slot.getValue(), traces.getOrDefault(uid, unseen)));
            if (slots.getLast().obstacle() == null && !dryRun) {
                numbers.free(slot.getKey(), slot.getValue());
            }
        }
        return slots;
    }

    /** Another account's cache is not this state folder's. */
    @TrustedPaths(OWN)
    private List<Eviction> ownCaches() {
        return packageCaches.stream()
                .distinct()
                .filter(Files::isWritable)
                .map(Eviction::new)
                .toList();
    }

    @TrustedPaths(LOOKS)
    private static Map<Integer, String> processesByOwner() throws IOException {
        Map<Integer, String> found = new HashMap<>();
        // A process's folder is its uid's, even where the files in it are root's.
        try (DirectoryStream<Path> processes = Files.newDirectoryStream(Path.of("/proc"), "[0-9]*")) {
            for (Path process : processes) {
                FileStatus.find(process)
                        .ifPresent(status ->
                                found.put(status.uid(), "process %s has its uid".formatted(process.getFileName())));
            }
        }
        return found;
    }

    /** A folder that this process cannot enter is passed over: no other slot could either. One that it cannot list is not. */
    @TrustedPaths({OWN, LOOKS})
    private static void addFilesByOwner(Path folder, Map<Integer, String> found) throws IOException {
        if (!Files.isDirectory(folder)) {
            return;
        }
        try (Descriptor top = Descriptor.openFolder(folder.toRealPath())) {
            new UntrustedTree(top, ANY_TREE, Reopener.NONE).walk(entry -> {
                found.computeIfAbsent(entry.status().uid(), _ -> folder + "/" + entry.path() + " has its uid");
                return entry.status().isFolder()
                        && Files.isExecutable(entry.descriptor().path());
            });
        }
    }
}
