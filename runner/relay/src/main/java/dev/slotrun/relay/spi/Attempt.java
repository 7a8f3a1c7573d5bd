package dev.slotrun.relay.spi;

import dev.slotrun.relay.Failure;
import dev.slotrun.relay.Value;
import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.relay.engine.StepId;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One try at one step.
 *
 * @param finished the nodes that have finished, whose folders are in the run's folder
 * @param previous how the last attempt failed, if there was one
 * @param stateFolder set if the step {@linkplain Relay#keepsState keeps state}. It exists, and is this attempt's alone
 * @param gathering set if this is a loop's open attempt, whose items have all finished
 */
public record Attempt(
        Run run,
        AttemptId id,
        Set<String> finished,
        @Nullable Failure previous,
        @Nullable Path stateFolder,
        @Nullable Gathering gathering) {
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

    public record Gathering(int items, ItemValues values) {}

    /** Is asked for each item once, in order. */
    @FunctionalInterface
    public interface ItemValues {
        Optional<Value> of(int item) throws IOException;
    }

    public StepId step() {
        return id.step();
    }

    /** Where the step writes. */
    public Path folder() {
        return run.folder().stepFolder(step());
    }
}
