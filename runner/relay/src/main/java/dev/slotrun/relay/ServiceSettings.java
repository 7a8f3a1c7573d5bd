package dev.slotrun.relay;

import dev.slotrun.base.Disk;
import java.nio.file.Path;
import java.time.Duration;

/**
 * The choices of a service that keeps its runs itself.
 *
 * @param docs with no link in it
 * @param keepFor how long a finished run is kept
 * @param keepBytes what the runs of one user may take on disk
 * @param drainTime how long running nodes get once the service is asked to stop
 */
public record ServiceSettings(
        Path docs, Path stateDir, MaxRuns maxRuns, Duration keepFor, long keepBytes, Duration drainTime) {
    private static final long USUAL_KEEP_BYTES = 10L << 30;

    /** On a small disk, one user's runs must still leave room for the others'. */
    public static long usualKeepBytes(Path docs) {
        long total = Disk.totalBytes(docs);
        return total == 0 ? USUAL_KEEP_BYTES : Math.min(USUAL_KEEP_BYTES, total / 4);
    }
}
