package dev.slotrun.artifacts;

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
}
