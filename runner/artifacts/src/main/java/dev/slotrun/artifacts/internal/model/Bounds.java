package dev.slotrun.artifacts.internal.model;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.ArtifactLimits;

/** Holds a put to its {@link ArtifactLimits}. */
public record Bounds(int files, long bytes) {
    public long entries() {
        return 2L * files + 2;
    }

    public void requireFiles(long count) {
        if (count > files) {
            throw new ArtifactException(
                    Reason.TOO_LARGE, "there are more files than the limit of " + files + "; split the artifact");
        }
    }

    /** Bounds the work that folders and links cause before any file is counted. */
    public void requireEntries(long count) {
        if (count > entries()) {
            throw tooManyEntries();
        }
    }

    public ArtifactException tooManyEntries() {
        return new ArtifactException(
                Reason.TOO_LARGE,
                "there are more files, folders and links than the limit of %d files allows; split the artifact"
                        .formatted(files));
    }

    /** Every path is held in memory, a folder's too. */
    public void requirePathLength(long total) {
        long most = 200L * Math.max(files, ArtifactLimits.DEFAULT.files());
        if (total > most) {
            throw new ArtifactException(
                    Reason.TOO_LARGE,
                    "the paths are longer than the limit of %d characters together; split the artifact"
                            .formatted(most));
        }
    }

    /** Adds to a total without overflow. */
    public long addBytes(long total, long more) {
        if (more < 0 || more > bytes - total) {
            throw new ArtifactException(
                    Reason.TOO_LARGE,
                    "the files are larger than the limit of " + bytes + " bytes together; split the artifact");
        }
        return total + more;
    }
}
