package dev.slotrun.tenants;

import dev.slotrun.base.JsonText;
import java.util.Map;

/**
 * The most that one user may have. The largest value of each stands for no quota.
 *
 * @param commands running or waiting for their turn, on each machine
 * @param runs unfinished
 */
public record Quota(int commands, int runs, long storedBytes) {
    public static final Quota NONE = new Quota(Integer.MAX_VALUE, Integer.MAX_VALUE, Long.MAX_VALUE);

    /** Only those that are set. */
    public Map<String, Object> fields() {
        Map<String, Object> fields =
                JsonText.object("max_commands", commands, "max_runs", runs, "max_stored_bytes", storedBytes);
        fields.remove("max_commands", NONE.commands);
        fields.remove("max_runs", NONE.runs);
        fields.remove("max_stored_bytes", NONE.storedBytes);
        return fields;
    }
}
