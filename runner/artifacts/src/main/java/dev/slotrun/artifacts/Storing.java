package dev.slotrun.artifacts;

import dev.slotrun.artifacts.Artifacts.Put;
import dev.slotrun.artifacts.internal.catalog.Catalog;
import dev.slotrun.artifacts.internal.catalog.RecentSizes;
import dev.slotrun.artifacts.internal.intake.Intake;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.artifacts.internal.model.Layout;
import dev.slotrun.artifacts.internal.store.Holdings;
import dev.slotrun.base.Mutex;
import dev.slotrun.base.TrustedPaths;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Takes in and stores one user's new versions, within their quota. */
record Storing(String user, Holdings holdings, Catalog catalog, Bounds limits, Allowance allowance, RecentSizes sizes) {
    Intake intake(Progress progress) throws IOException {
        long quota = allowance.quotaOf(user);
        return new Intake(holdings, limits, progress, bytes -> {
            if (bytes > quota) {
                throw overQuota("these files alone take more than", quota);
            }
        });
    }

    @TrustedPaths(TrustedPaths.Reason.OWN)
    Put store(String id, Layout layout, Intake intake, Collection<Blob> blobs, boolean reuse, @Nullable String token)
            throws IOException {
        Map<String, Path> files = intake.filesOf(blobs);
        long quota = allowance.quotaOf(user);
        Put put;
        if (quota == Long.MAX_VALUE) {
            put = catalog.put(id, layout, files, reuse, token, _ -> {});
        } else {
            try (Closeable _ = Mutex.lock(holdings.localFolder.resolve("quota-" + user))::delete) {
                Catalog.Stock stock = catalog.stock();
                Set<String> counted = new HashSet<>(stock.digests());
                long content = blobs.stream()
                        .filter(blob -> counted.add(blob.sha256()))
                        .mapToLong(Blob::size)
                        .sum();
                long taken = stock.bytes() + allowance.takenElsewhereBy(user);
                put = catalog.put(id, layout, files, reuse, token, document -> {
                    if (content + document > quota - taken) {
                        throw overQuota(
                                "%d more bytes, beside the %d that are stored, would pass"
                                        .formatted(content + document, taken),
                                quota);
                    }
                });
            }
        }
        if (put.created()) {
            sizes.forget(user);
            allowance.added(user, blobs.stream().mapToLong(Blob::size).sum());
        }
        return put;
    }

    private ArtifactException overQuota(String how, long quota) {
        return new ArtifactException(
                ArtifactException.Reason.TOO_LARGE,
                "%s the quota of user '%s', %d bytes; store less, delete an artifact, or have the quota raised"
                        .formatted(how, user, quota));
    }
}
