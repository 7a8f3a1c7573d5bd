package dev.slotrun.artifacts.internal.live;

import java.io.Closeable;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** Puts the files of one load within its servers' reach. Closing takes back what is not meant to stay. */
public interface Handover extends Closeable {
    /** Does all that can fail, for every environment, before the first is reset. */
    void prepare(List<Target> targets) throws IOException;

    /** The URI of each file, by its path. Thread-safe. */
    Map<String, String> uris(Target target, Duration validFor) throws IOException;

    /** Where a legacy server finds its one file. */
    String pathOfLoneFile(Seed seed);

    /** Whether this process sends the bytes while the servers load. */
    boolean servesBytes();
}
