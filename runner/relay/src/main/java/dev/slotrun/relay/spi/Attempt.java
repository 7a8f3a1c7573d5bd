package dev.slotrun.relay.spi;

import dev.slotrun.relay.Failure;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One try at one node.
 *
 * @param number from 1; it names the log, and is never used twice for one node of one run
 * @param finished the nodes that have finished, whose folders are in the run's folder
 * @param previous how the last attempt failed, if there was one
 */
public record Attempt(
        Run run,
        String nodeId,
        int number,
        Set<String> finished,
        @Nullable Failure previous) {

    /**
     * What all attempts of a run share. The input stays in the run's folder, so a run that waits holds none of it.
     *
     * @param formerFolder a link to the run's folder from where it once lay, which its earlier values may name
     */
    public record Run(
            Relay relay,
            PackageLocks locks,
            RunFolder folder,
            String user,
            @Nullable RunFolder formerFolder) {}
}
