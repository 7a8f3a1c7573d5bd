package dev.slotrun.app.ops;

import dev.slotrun.base.Chore;
import dev.slotrun.spi.LauncherLine;
import java.time.Duration;

/** Keeps asking the launcher, so that {@code /health} knows of an outage that no request has met yet, and of its end. */
public final class LauncherWatch {
    private static final Duration PAUSE = Duration.ofSeconds(1);
    private static final Duration LONGEST_ANSWER = Duration.ofSeconds(2);

    private LauncherWatch() {}

    public static Chore start(LauncherLine launcher) {
        return Chore.start("the launcher", PAUSE, LONGEST_ANSWER, launcher::ping);
    }
}
