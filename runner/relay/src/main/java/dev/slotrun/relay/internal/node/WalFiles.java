package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.UntrustedTree;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/**
 * SQLite reads a database in WAL mode only beside its {@code -wal} and {@code -shm} files, which it removes when it
 * closes, and cannot make again in a finished node's read-only folder. Empty ones will do, and change no byte of it.
 */
final class WalFiles {
    private static final byte[] HEADER = "SQLite format 3\0".getBytes(US_ASCII);
    private static final int READ_VERSION_AT = 19;
    private static final int WAL = 2;
    private static final int SMALLEST_PAGE = 512;

    private WalFiles() {}

    static void addIn(Path nodeFolder) {
        List<Path> databases = new ArrayList<>();
        try (Descriptor folder = Descriptor.openFolder(nodeFolder)) {
            new UntrustedTree(folder, RunFiles.LIMITS, Reopener.NONE).walk(entry -> {
                if (entry.hasTextName() && isInWalMode(entry)) {
                    databases.add(nodeFolder.resolve(entry.path()));
                }
                return (entry.status().mode() & 050) == 050;
            });
        } catch (IOException tooLargeOrClosed) {
            // Those that were found still get theirs.
        }
        for (Path database : databases) {
            List.of("-wal", "-shm").forEach(ending -> addBeside(database, ending));
        }
    }

    private static boolean isInWalMode(UntrustedTree.Entry entry) {
        FileStatus status = entry.status();
        if (!status.isFile() || status.size() == 0 || status.size() % SMALLEST_PAGE != 0) {
            return false;
        }
        try (InputStream content = entry.open()) {
            byte[] start = content.readNBytes(READ_VERSION_AT + 1);
            return start.length > READ_VERSION_AT
                    && Arrays.equals(start, 0, HEADER.length, HEADER, 0, HEADER.length)
                    && start[READ_VERSION_AT] == WAL;
        } catch (IOException closed) {
            return false;
        }
    }

    private static void addBeside(Path database, String ending) {
        try (Descriptor folder = Descriptor.openFolder(Objects.requireNonNull(database.getParent()))) {
            folder.create(database.getFileName() + ending, 0644).close();
        } catch (IOException thereAlreadyOrClosed) {
            // A node that did its work does not fail for this.
        }
    }
}
