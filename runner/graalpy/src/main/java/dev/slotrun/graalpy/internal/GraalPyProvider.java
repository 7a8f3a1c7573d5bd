package dev.slotrun.graalpy.internal;

import dev.slotrun.spi.Backend;
import dev.slotrun.spi.LauncherInfo;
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
