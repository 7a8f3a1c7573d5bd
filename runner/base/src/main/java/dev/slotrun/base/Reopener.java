package dev.slotrun.base;

import java.io.IOException;
import java.nio.file.Path;

/** Opens to this process a file or a tree that its owner closed. Only that owner can, so the launcher does it. */
@FunctionalInterface
public interface Reopener {
    /** For where every file is this process's own. */
    Reopener NONE = (path, owner) -> {};

    void reopen(Path path, int owner) throws IOException;
}
