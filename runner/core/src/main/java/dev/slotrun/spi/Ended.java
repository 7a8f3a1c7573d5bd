package dev.slotrun.spi;

import dev.slotrun.BaseUse;
import dev.slotrun.Exit;
import java.time.Duration;

/**
 * An engine's report, made once the command's whole process tree is dead.
 *
 * @param background whether something outlived the command's first process and had to be ended
 * @param lostAProcess whether the kernel killed one of its processes at the memory limit
 * @param why why the launcher ended it, or empty. With a plain exit code, one of its blocks was lost
 * @param processorTime of its processes, but for those that nobody waited for
 */
public record Ended(
        Exit exit,
        String engine,
        boolean background,
        BaseUse base,
        boolean lostAProcess,
        String why,
        Duration processorTime) {
    /** Of an engine that has no bases. */
    public Ended(Exit exit, String engine, boolean background) {
        this(exit, engine, background, BaseUse.NOT_APPLICABLE, false, "", Duration.ZERO);
    }
}
