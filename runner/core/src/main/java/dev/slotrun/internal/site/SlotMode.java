package dev.slotrun.internal.site;

import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** What {@link dev.slotrun.Slots} holds. */
public record SlotMode(boolean enabled, @Nullable Path table, boolean optIn) {}
