package dev.slotrun.internal.launcher;

import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** How a service starts a launcher of its own. The group and the uids matter only if the service is root. */
public record LauncherSettings(
        Path python,
        List<String> preload,
        List<Path> systemPaths,
        int group,
        int firstUid,
        int lastUid,
        @Nullable Path sandboxDir) {}
