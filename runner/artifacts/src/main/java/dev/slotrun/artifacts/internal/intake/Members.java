package dev.slotrun.artifacts.internal.intake;

import java.io.IOException;
import java.io.InputStream;

/** Takes an archive's members, by the names that they have there. */
interface Members {
    /** The stated size may be a lie. A checksum is checked once this returns. */
    void addFile(String name, InputStream content, long size, boolean executable) throws IOException;

    void addFolder(String name);

    /** A tar gives whole modes, of which an artifact keeps one bit. */
    default void addFileOfMode(String name, InputStream content, long size, int mode) throws IOException {
        addFile(name, content, size, (mode & 0100) != 0);
    }

    default void addFolderOfMode(String name, int mode) {
        addFolder(name);
    }

    void addSymbolicLink(String name, String target);

    void addHardLink(String name, String target);

    /** The problem ends a sentence about the member. */
    void refuse(String name, String problem);
}
