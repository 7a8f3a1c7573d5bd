package dev.slotrun.relay.internal.served;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.relay.Records;
import dev.slotrun.relay.RelayException;
import dev.slotrun.tenants.Quota;
import dev.slotrun.tenants.Standing;

/** Holds new runs to their user's quota of stored bytes, which their artifacts count against too. */
public record StoredBytes(Standing standing, ArtifactStore artifacts, Records runs) {
    public void requireRoom(String user, long more) {
        long quota = standing.quotaOf(user).storedBytes();
        if (quota == Quota.NONE.storedBytes()) {
            return;
        }
        try {
            long ofRuns = runs.bytesOf(user);
            if (artifacts.of(user).recentStoredBytes() + ofRuns + more <= quota) {
                return;
            }
            long ofArtifacts = artifacts.of(user).storedBytes();
            if (ofArtifacts + ofRuns + more > quota) {
                throw new RelayException(
                        RelayException.Reason.TOO_LARGE,
                        "user '%s' stores %d bytes of artifacts and %d of runs, and this input would pass their quota of %d; delete an artifact, wait for runs to expire, or have the quota raised"
                                .formatted(user, ofArtifacts, ofRuns, quota));
            }
        } catch (ArtifactException unreadable) {
            throw new RelayException(
                    RelayException.Reason.UNAVAILABLE, String.valueOf(unreadable.getMessage()), unreadable);
        }
    }
}
