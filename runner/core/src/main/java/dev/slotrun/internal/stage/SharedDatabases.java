package dev.slotrun.internal.stage;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.internal.plan.Plan;
import dev.slotrun.spi.Grant;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * SQLite makes its files without the group's right to write, whatever the umask. A second user then opens the database
 * read-only, and leaves a log beside it that the first cannot write. So before a command starts, other slots' databases
 * in its write paths get that right. Thread-safe.
 */
final class SharedDatabases {
    private static final byte[] HEADER = "SQLite format 3\0".getBytes(US_ASCII);
    private static final UntrustedTree.Limits LIMITS = UntrustedTree.Limits.of(20_000, Long.MAX_VALUE);
    private static final int MAX_REMEMBERED = 256;
    private static final int MAX_OPENED = 64;

    private final IntPredicate isSlot;
    private final Reopener reopener;

    /** Write paths in which no other slot has written since this one's last look. */
    private final LinkedHashMap<Path, Integer> lookedAt = new LinkedHashMap<>();

    SharedDatabases(IntPredicate isSlot, Reopener reopener) {
        this.isSlot = isSlot;
        this.reopener = reopener;
    }

    void openTo(Plan plan) {
        for (Path path : plan.toPrepare()) {
            if (noteUse(path, plan.slot().uid())) {
                search(path, plan.slot().uid(), plan.grants());
            }
        }
    }

    /** It may have made a database after another slot's look. */
    synchronized void finished(Plan plan) {
        plan.toPrepare().forEach(path -> forgetOthers(path, plan.slot().uid()));
    }

    /** Whether the path needs a look. */
    private synchronized boolean noteUse(Path path, int uid) {
        forgetOthers(path, uid);
        boolean isKnown = lookedAt.remove(path) != null;
        lookedAt.put(path, uid);
        if (lookedAt.size() > MAX_REMEMBERED) {
            lookedAt.pollFirstEntry();
        }
        return !isKnown;
    }

    private void forgetOthers(Path path, int uid) {
        lookedAt.entrySet()
                .removeIf(seen ->
                        seen.getValue() != uid && (seen.getKey().startsWith(path) || path.startsWith(seen.getKey())));
    }

    private void search(Path top, int uid, List<Grant> grants) {
        Set<Path> closed = grants.stream()
                .filter(grant -> !grant.access().isWritable())
                .map(Grant::path)
                .collect(Collectors.toSet());
        int[] opened = {0};
        try (Descriptor folder = Descriptor.open(top)) {
            new UntrustedTree(folder, LIMITS, Reopener.NONE).walk(entry -> {
                if (!entry.hasTextName() || closed.contains(top.resolve(entry.path()))) {
                    return false;
                }
                FileStatus status = entry.status();
                if (isOthersAndReadOnly(status, uid) && isDatabase(entry) && opened[0]++ < MAX_OPENED) {
                    reopener.reopen(top.resolve(entry.path()), status.uid());
                }
                // SQLite cannot write in a folder that the group cannot.
                return (status.mode() & 070) == 070;
            });
        } catch (IOException tooLargeOrClosed) {
            // The command runs with the modes as they are.
        }
    }

    private boolean isOthersAndReadOnly(FileStatus status, int uid) {
        return status.isFile() && (status.mode() & 0660) == 0640 && status.uid() != uid && isSlot.test(status.uid());
    }

    private static boolean isDatabase(UntrustedTree.Entry entry) throws IOException {
        // One that has no table yet is empty.
        boolean isEmpty = entry.status().size() == 0;
        if (Stream.of("-wal", "-shm", "-journal").anyMatch(entry.name()::endsWith)
                || (isEmpty && Stream.of(".db", ".sqlite", ".sqlite3").anyMatch(entry.name()::endsWith))) {
            return true;
        }
        try (InputStream content = entry.open()) {
            return Arrays.equals(content.readNBytes(HEADER.length), HEADER);
        }
    }
}
