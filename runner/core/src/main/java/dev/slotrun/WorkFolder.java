package dev.slotrun;

import dev.slotrun.internal.Facade;
import dev.slotrun.staging.WorkTree;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Collections;
import java.util.Map;

/**
 * A writable folder for one run of one command, from {@link Runner#newWorkFolder}. Files go in before, and those that
 * the command made or changed come out afterwards, also after a failure. It is removed when the command ends. Not
 * thread-safe.
 */
public final class WorkFolder extends Facade<WorkTree> implements Closeable {
    WorkFolder(WorkTree tree) {
        super(tree);
    }

    /**
     * Adds a file, with the folders that it needs. Close the stream before the command runs.
     *
     * @throws IllegalArgumentException for a path that is not plain names joined by {@code /}, or is taken
     */
    public OutputStream create(String path) throws IOException {
        return inner.create(path);
    }

    /** The content of each file that the command made or changed, up to 16 MiB in 1,000 files. */
    public Map<String, byte[]> changed() {
        return Collections.unmodifiableMap(inner.changes().files());
    }

    /** For whatever else it left, such as a link or a file past that limit, why it is not among those. */
    public Map<String, String> leftOut() {
        return Collections.unmodifiableMap(inner.changes().leftOut());
    }

    /** Removes the folder, if no command has. */
    @Override
    public void close() throws IOException {
        inner.close();
    }
}
