package dev.slotrun.upkeep;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import com.sun.security.auth.module.UnixSystem;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Posix;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** The account that a state folder belongs to. What another wrote there would be closed to its service. */
@TrustedPaths(CALLERS)
public final class StateOwner {
    private StateOwner() {}

    /** Also if there is no such folder yet. */
    public static boolean isThisProcess(Path stateDir) throws IOException {
        return !FileStatus.isOnUnixDisk(stateDir)
                || !Files.exists(stateDir)
                || FileStatus.of(stateDir).uid() == new UnixSystem().getUid();
    }

    /** Makes the folder if it is missing. Root goes on as its owner, who can steer every path in it; anyone else is refused. */
    public static void become(Path stateDir) throws IOException {
        if (isThisProcess(stateDir)) {
            OwnFolders.makePrivate(stateDir);
            return;
        }
        FileStatus owner = FileStatus.of(stateDir);
        String account = Posix.nameOf(owner.uid(), Integer.toString(owner.uid()));
        if (Posix.uid() != 0) {
            throw new IllegalArgumentException(
                    "%s belongs to %s; run this as that account, or as root".formatted(stateDir, account));
        }
        // Opens every jar, while they can still be read.
        var _ = ClassLoader.getSystemResource("none of them has this");
        Posix.become(owner.uid(), owner.gid(), stateDir);
        System.setProperty("user.name", account);
    }
}
