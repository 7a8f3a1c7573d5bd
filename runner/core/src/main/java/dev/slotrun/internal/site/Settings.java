package dev.slotrun.internal.site;

import dev.slotrun.Limits;
import dev.slotrun.Monitor;
import dev.slotrun.Slots;
import dev.slotrun.egress.Egress;
import dev.slotrun.internal.launcher.LauncherSettings;
import java.nio.file.Path;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/** The choices of a {@link dev.slotrun.Runner.Builder}. */
public record Settings(
        Path stateDir,
        @Nullable Path docsDir,
        LauncherSettings launcher,
        @Nullable Path launcherSocket,
        @Nullable Slots slots,
        Limits limits,
        Egress egress,
        int maxResultBytes,
        @Nullable Long warmMemory,
        boolean allowGraalpy,
        Monitor monitor,
        ToIntFunction<String> commandsOf) {}
