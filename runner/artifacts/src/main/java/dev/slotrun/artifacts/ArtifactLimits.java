package dev.slotrun.artifacts;

import dev.slotrun.artifacts.ArtifactException.Reason;

/**
 * Bounds on one version, whether it comes from a folder, an archive or a step.
 *
 * @param files how many files; there may be as many folders and links again
 * @param bytes the size of the files together, unpacked
 */
public record ArtifactLimits(int files, long bytes) {
    public static final ArtifactLimits DEFAULT = new ArtifactLimits(50_000, 8L << 30);

    /** Throws {@link IllegalArgumentException} for a limit that nothing could meet. */
    public ArtifactLimits {
        if (files < 1 || bytes < 1) {
            throw new IllegalArgumentException("the limits on an artifact's files and bytes must be 1 or more");
        }
    }

    long entries() {
        return 2L * files + 2;
    }

    void requireFiles(long count) {
        if (count > files) {
            throw new ArtifactException(
                    Reason.TOO_LARGE, "there are more files than the limit of " + files + "; split the artifact");
        }
    }

    /** Bounds the work that folders and links cause before any file is counted. */
    void requireEntries(long count) {
        if (count > entries()) {
            throw new ArtifactException(
                    Reason.TOO_LARGE,
                    "there are more files, folders and links than the limit of %d files allows; split the artifact"
                            .formatted(files));
        }
    }

    /** Every path is held in memory, a folder's too. */
    void requirePathLength(long total) {
        long most = 200L * Math.max(files, DEFAULT.files);
        if (total > most) {
            throw new ArtifactException(
                    Reason.TOO_LARGE,
                    "the paths are longer than the limit of %d characters together; split the artifact"
                            .formatted(most));
        }
    }

    /** Adds to a total without overflow. */
    long addBytes(long total, long more) {
        if (more < 0 || more > bytes - total) {
            throw new ArtifactException(
                    Reason.TOO_LARGE,
                    "the files are larger than the limit of " + bytes + " bytes together; split the artifact");
        }
        return total + more;
    }
}
