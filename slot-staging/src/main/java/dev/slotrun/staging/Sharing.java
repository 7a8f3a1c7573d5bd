package dev.slotrun.staging;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.Posix;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;

/** Who may use what is staged. Modes are set outright, so the service's umask plays no part. */
@TrustedPaths(OWN)
public interface Sharing {

    /** For commands that run as the service itself: nobody else gets in. */
    Sharing PRIVATE = (path, use) -> {
        if (use != Use.READ_FILE
                && path.getFileSystem().supportedFileAttributeViews().contains("posix")) {
            Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rwx------"));
        }
    };

    /** For slots, which reach the service's files through one shared group. */
    static Sharing withGroup(int gid) {
        return (path, use) -> {
            // Everything deeper is made inside a setgid folder, and has the group already.
            if (use == Use.PASS_THROUGH) {
                Posix.setGroup(path, gid);
            }
            Posix.setMode(path, use.mode);
        };
    }

    void allow(Path path, Use use) throws IOException;

    /** What a command does with a path. */
    enum Use {
        PASS_THROUGH(02710),
        READ_FOLDER(02750),
        READ_FILE(0640),
        // The slot writes as another user. Setgid gives result.json the group through which the service reads it.
        WRITE_FOLDER(02770);

        private final int mode;

        Use(int mode) {
            this.mode = mode;
        }
    }
}
