package dev.slotrun.base;

import java.nio.file.Path;
import java.util.Objects;

/** Where this user's state and caches lie. */
public final class Xdg {
    private Xdg() {}

    /** {@code SLOTRUN_STATE_DIR}, or else {@code slotrun} in the XDG state folder. */
    public static Path state() {
        String chosen = System.getenv("SLOTRUN_STATE_DIR");
        return chosen == null || chosen.isEmpty()
                ? xdg("XDG_STATE_HOME", ".local/state")
                : Path.of(chosen).toAbsolutePath();
    }

    /** For what is slow to make and safe to share. */
    public static Path cache() {
        return xdg("XDG_CACHE_HOME", ".cache");
    }

    private static Path xdg(String variable, String belowHome) {
        String chosen = System.getenv(variable);
        String home = Objects.toString(System.getenv("HOME"), System.getProperty("user.home"));
        Path base = chosen != null && chosen.startsWith("/") ? Path.of(chosen) : Path.of(home, belowHome);
        return base.resolve("slotrun").toAbsolutePath();
    }
}
