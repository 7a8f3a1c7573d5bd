package dev.slotrun.internal.command;

import dev.slotrun.Exit;
import dev.slotrun.Outcome;
import dev.slotrun.Raised;
import dev.slotrun.spi.Ended;
import dev.slotrun.staging.Collected;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What an {@link Outcome} holds.
 *
 * @param folderRefusal why its folder was not collected, though its result was
 */
public record Report(
        Ended ended,
        Outcome.Log stdout,
        Outcome.Log stderr,
        Collected left,
        @Nullable String folderRefusal,
        @Nullable Raised raised,
        @Nullable String advice,
        Outcome.@Nullable LogFile logFile,
        List<String> unenforcedBlocks,
        Map<Outcome.Phase, Duration> timings) {

    public Exit exit() {
        return ended.exit();
    }
}
