package dev.slotrun;

import dev.slotrun.internal.Facade;
import dev.slotrun.internal.site.SlotMode;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Which Unix identity each user's commands get. Slots need a launcher that is root. */
public final class Slots extends Facade<SlotMode> {
    private static final Slots AUTO = new Slots(true, null, false);
    private static final Slots OFF = new Slots(false, null, false);

    private Slots(boolean enabled, @Nullable Path table, boolean optIn) {
        super(new SlotMode(enabled, table, optIn));
    }

    /** Each user gets a slot at first use, and keeps it. The default where the launcher is root. */
    public static Slots auto() {
        return AUTO;
    }

    /** All users share one identity: this process's own, or one reserved uid where the launcher is root. */
    public static Slots off() {
        return OFF;
    }

    /** Only the users in a file like {@code {"slots":{"slot01":"user-a"}}} may run commands. It is read as it changes. */
    public static Slots table(Path file) {
        return new Slots(true, file.toAbsolutePath(), false);
    }

    /** As {@link #table}, but a user who is not in it runs as with {@link #off}. */
    public static Slots optIn(Path file) {
        return new Slots(true, file.toAbsolutePath(), true);
    }
}
