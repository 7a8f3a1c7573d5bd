package dev.slotrun.internal.site;

import static java.util.Objects.requireNonNullElse;

import dev.slotrun.Limits;
import org.jspecify.annotations.Nullable;

/** A runner's limits: the default of a command that sets none, and the most that one can set. */
public final class Caps {
    private Caps() {}

    /** Every limit is set: as the runner was told, or else to its default. */
    static Limits of(Limits told) {
        return new Limits(
                requireNonNullElse(told.memoryMb(), 2048),
                requireNonNullElse(told.processes(), 512),
                requireNonNullElse(told.cpus(), (double) Runtime.getRuntime().availableProcessors()),
                requireNonNullElse(told.tmpMb(), 1024),
                requireNonNullElse(told.writeMb(), 10 << 10));
    }

    public static Limits apply(Limits caps, Limits asked) {
        return new Limits(
                lower(asked.memoryMb(), caps.memoryMb()),
                lower(asked.processes(), caps.processes()),
                lower(asked.cpus(), caps.cpus()),
                lower(asked.tmpMb(), caps.tmpMb()),
                lower(asked.writeMb(), caps.writeMb()));
    }

    private static <T extends Comparable<T>> @Nullable T lower(@Nullable T asked, @Nullable T cap) {
        return asked == null || (cap != null && cap.compareTo(asked) < 0) ? cap : asked;
    }
}
