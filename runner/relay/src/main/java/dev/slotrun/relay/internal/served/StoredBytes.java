package dev.slotrun.relay.internal.served;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.relay.Records;
import dev.slotrun.relay.RelayException;
import dev.slotrun.tenants.Quota;
import dev.slotrun.tenants.Standing;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Holds new runs to their user's quota of stored bytes, which their artifacts count against too. */
public final class StoredBytes {
    /** Measuring artifacts reads every version, so a trigger that fits makes do with a recent figure. */
    private static final Duration FRESH = Duration.ofSeconds(10);

    private final Standing standing;
    private final ArtifactStore artifacts;
    private final Records runs;
    private final Map<String, Measured> ofArtifacts = new ConcurrentHashMap<>();

    private record Measured(long bytes, Instant at) {}

    public StoredBytes(Standing standing, ArtifactStore artifacts, Records runs) {
        this.standing = standing;
        this.artifacts = artifacts;
        this.runs = runs;
    }

    public void requireRoom(String user, long more) {
        long quota = standing.quotaOf(user).storedBytes();
        if (quota == Quota.NONE.storedBytes()) {
            return;
        }
        long ofRuns = runs.bytesOf(user);
        Measured known = ofArtifacts.get(user);
        if (known == null || known.at().plus(FRESH).isBefore(Instant.now()) || known.bytes() + ofRuns + more > quota) {
            known = new Measured(measure(user), Instant.now());
            ofArtifacts.put(user, known);
        }
        if (known.bytes() + ofRuns + more > quota) {
            throw new RelayException(
                    RelayException.Reason.TOO_LARGE,
                    "user '%s' stores %d bytes of artifacts and %d of runs, and this input would pass their quota of %d; delete an artifact, wait for runs to expire, or have the quota raised"
                            .formatted(user, known.bytes(), ofRuns, quota));
        }
    }

    private long measure(String user) {
        try {
            return artifacts.of(user).storedBytes();
        } catch (ArtifactException unreadable) {
            throw new RelayException(
                    RelayException.Reason.UNAVAILABLE, String.valueOf(unreadable.getMessage()), unreadable);
        }
    }
}
