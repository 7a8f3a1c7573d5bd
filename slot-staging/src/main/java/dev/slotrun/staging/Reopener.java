package dev.slotrun.staging;

import java.io.IOException;
import java.nio.file.Path;

/** Gives the shared group back a file or a tree that a slot closed to it. Only its owner can, so the launcher does. */
@FunctionalInterface
public interface Reopener {
    /** For where there are no slots. */
    Reopener NONE = (path, owner) -> {};

    void reopen(Path path, int owner) throws IOException;
}
