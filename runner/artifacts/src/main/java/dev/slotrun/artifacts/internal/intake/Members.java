package dev.slotrun.artifacts.internal.intake;

import java.io.IOException;
import java.io.InputStream;

/** Takes an archive's members, by the names that they have there. */
interface Members {
    /** The stated size may be a lie. A checksum is checked once this returns. */
    void addFile(String name, InputStream content, long size, boolean executable) throws IOException;

    void addFolder(String name);

    void addSymbolicLink(String name, String target);

    void addHardLink(String name, String target);

    /** The problem ends a sentence about the member. */
    void refuse(String name, String problem);
}
