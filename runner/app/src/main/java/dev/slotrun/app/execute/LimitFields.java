package dev.slotrun.app.execute;

import dev.slotrun.Limits;
import dev.slotrun.http.Fields;

/** A request's {@code limits}. */
public final class LimitFields {
    private LimitFields() {}

    /** Throws {@link IllegalArgumentException}, or a 400, if it is malformed. */
    public static Limits read(Fields limits) {
        Limits known = new Limits(
                limits.wholeNumber("memory_mb").orElse(null),
                limits.wholeNumber("processes").orElse(null),
                limits.number("cpus").orElse(null),
                limits.wholeNumber("tmp_mb").orElse(null),
                limits.wholeNumber("write_mb").orElse(null));
        for (String name : limits.unknown()) {
            throw new IllegalArgumentException(
                    "there is no field %s; the limits are memory_mb, processes, cpus, tmp_mb and write_mb"
                            .formatted(limits.pathOf(name)));
        }
        return known;
    }
}
