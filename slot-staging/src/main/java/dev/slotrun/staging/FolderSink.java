package dev.slotrun.staging;

import java.io.IOException;
import java.io.InputStream;

/** Takes the files of a folder that a successful command left. */
public interface FolderSink {

    /**
     * Called at most once for a command, after its process tree is dead.
     *
     * @throws IOException with a message for the user, if the folder is refused or cannot be kept
     */
    void accept(Source folder) throws IOException;

    /** The folder, whose paths are all plain and whose files are all regular. */
    interface Source {
        /**
         * Visits the files. If it throws, whatever was visited must be dropped.
         *
         * @param maxEntries how many files and folders there may be
         */
        void forEach(long maxEntries, Visitor visitor) throws IOException;
    }

    /** Reads one file. The size is the stated one; another command may still be writing. */
    interface Visitor {
        void visit(String path, long size, boolean executable, InputStream content) throws IOException;
    }
}
