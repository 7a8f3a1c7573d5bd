package dev.slotrun.artifacts.internal.store;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.Artifacts.Reclaimed;
import dev.slotrun.artifacts.Storage;
import dev.slotrun.base.Parallel;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.commons.io.function.IOSupplier;

/**
 * Machines share no lock. A put writes each of its blobs anew, so a prune can tell those by their age, as it does a
 * deleted version that a load may still be reading.
 */
public final class SharedHoldings extends Holdings {
    private static final Duration LONGEST_PUT = Duration.ofDays(1);
    private static final int UPLOADS = 8;

    public SharedHoldings(Storage storage, String user, Path workFolder) {
        super(storage, user, "artifacts/" + user, workFolder, workFolder);
    }

    @Override
    public boolean putIfAbsent(String key, byte[] document, Map<String, Path> files) throws IOException {
        Parallel.forEach(files.entrySet(), UPLOADS, file -> storage.upload(blob(file.getKey()), file.getValue()));
        // A write whose answer was lost is sent again, and then finds its own document there.
        return storage.create(document(key), document)
                || Arrays.equals(document, readDocument(key).orElse(null));
    }

    @Override
    public Reclaimed prune(IOSupplier<Set<String>> inUse) throws IOException {
        Instant oldEnough = Instant.now().minus(LONGEST_PUT);
        return deleteUnused(List.of(blobs), inUse.get(), oldEnough);
    }

    @Override
    public Closeable hold(ArtifactRef version) {
        return () -> {};
    }

    @Override
    boolean mayBeRead(ArtifactRef version, Instant deletedAt) {
        return deletedAt.plus(LONGEST_PUT).isAfter(Instant.now());
    }

    @Override
    void deleteForGood(String key) throws IOException {
        storage.delete(key);
    }

    @Override
    String blob(String sha256) {
        return blobs + "/" + sha256;
    }
}
