package dev.slotrun.internal.packages;

import dev.slotrun.base.FileStatus;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.List;

/** The files that one command could read itself. For any other, each method throws with the reason. */
public interface UserFiles {
    FileStatus status(Path path) throws IOException;

    /** Only a regular file is opened. */
    InputStream open(Path file) throws IOException;

    /** Sorted. */
    List<String> list(Path folder) throws IOException;
}
