package dev.slotrun.app.ops;

import dev.slotrun.LogListener;
import dev.slotrun.base.Chore;
import dev.slotrun.internal.launcher.Connection;
import dev.slotrun.internal.launcher.Launcher;
import java.time.Duration;
import java.util.Map;

/** Keeps asking the launcher, so that {@code /health} knows of an outage that no request has met yet, and of its end. */
public final class LauncherWatch {
    private static final Duration PAUSE = Duration.ofSeconds(1);
    private static final Duration LONGEST_ANSWER = Duration.ofSeconds(2);

    private LauncherWatch() {}

    /** A launcher of the service's own that has died is replaced by the asking. */
    public static Chore start(Launcher launcher) {
        return Chore.start("the launcher", PAUSE, LONGEST_ANSWER, () -> {
            try (Connection connection = launcher.open("describe", Map.of())) {
                connection.receive(LogListener.NONE).orThrow();
            }
        });
    }
}
