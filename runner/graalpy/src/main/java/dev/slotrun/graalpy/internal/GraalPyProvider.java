package dev.slotrun.graalpy.internal;

import dev.slotrun.internal.Backend;
import dev.slotrun.internal.launcher.LauncherInfo;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** What {@code ServiceLoader} finds. */
public final class GraalPyProvider implements Backend.Provider {
    @Override
    public Backend open(LauncherInfo info, List<Path> privatePaths) throws IOException {
        return new GraalPyBackend(info, privatePaths);
    }
}
