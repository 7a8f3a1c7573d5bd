package dev.slotrun.spi;

import java.nio.file.Path;

/**
 * What a command may do at one path, which has no link in it, and below. The deepest grant above a file decides.
 *
 * @param asOwner whether a slot sees the files of the path's owner as its own, so that no mode has to change
 */
public record Grant(Path path, Access access, boolean asOwner) {

    /** The kinds of grant. */
    public enum Access {
        READ,
        WRITE,
        /** Writable, but cannot be renamed: it leads to a blocked path. */
        PIN,
        /** Only the names in a folder. Used where there are no mounts to hide a path with. */
        LIST,
        HIDE,
        /** As {@link #READ}, for a folder that was staged for this command alone. A write is denied, not read-only. */
        STAGED,
        /** As {@link #READ}, but where the host allows it the command may write, into a layer that goes with it. */
        LAYER;

        public boolean isWritable() {
            return this == WRITE || this == PIN;
        }
    }
}
