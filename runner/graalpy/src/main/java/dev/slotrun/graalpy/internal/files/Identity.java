package dev.slotrun.graalpy.internal.files;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Posix;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.spi.Grant;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.spi.SlotRequest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.util.EnumSet;
import java.util.Set;

/**
 * Whom a step acts as inside one grant. The kernel sees only this JVM, which may be root or own every file, so where
 * commands run in slots the modes are applied here.
 */
@TrustedPaths(HELD)
record Identity(Kind kind, int uid, int gid) {
    static final Identity PROCESS = new Identity(Kind.PROCESS, -1, -1);
    static final int READ = 4;
    static final int WRITE = 2;
    static final int ENTER = 1;

    private static final int SETGID = 02000;
    private static final int STICKY = 01000;

    enum Kind {
        /** As this JVM, which is who a command without a slot would be. */
        PROCESS,
        /** As the owner of the granted path. */
        OWNER,
        SLOT
    }

    static Identity at(Grant grant, SlotRequest request, LauncherInfo host) {
        if (!host.slots() || !FileStatus.isOnUnixDisk(grant.path())) {
            return PROCESS;
        }
        try {
            if (grant.asOwner()) {
                FileStatus top = FileStatus.of(grant.path(), NOFOLLOW_LINKS);
                return new Identity(Kind.OWNER, top.uid(), top.gid());
            }
        } catch (IOException removedMeanwhile) {
            // The slot has fewer rights than any owner.
        }
        return new Identity(Kind.SLOT, request.uid(), host.group());
    }

    boolean may(int rights, FileStatus file) {
        return kind == Kind.PROCESS || file.allows(rights, file.uid() == uid, gid);
    }

    boolean owns(FileStatus file) {
        return kind == Kind.PROCESS
                || file.uid() == uid
                || (sharesByGroup() && file.uid() == Posix.uid() && file.gid() == gid && (file.mode() & 060) == 060);
    }

    boolean mayRemove(FileStatus file, FileStatus folder) {
        return may(WRITE | ENTER, folder) && ((folder.mode() & STICKY) == 0 || owns(file) || owns(folder));
    }

    /** The planner tells a step's link from the service's by its owner, and a link is made before it is given away. */
    boolean mayLink() {
        return kind != Kind.SLOT;
    }

    /** Gives the step what this JVM has just made for it. */
    void adopt(Descriptor made, FileStatus folder) throws IOException {
        if (kind != Kind.PROCESS && Posix.uid() == 0) {
            Files.setAttribute(made.path(), "unix:uid", uid);
        }
        if (kind != Kind.PROCESS && (Posix.uid() == 0 || kind == Kind.SLOT) && (folder.mode() & SETGID) == 0) {
            Files.setAttribute(made.path(), "unix:gid", gid);
        }
    }

    /** No setuid bit can come of it. A folder keeps its setgid bit, which gives new files the shared group. */
    void setMode(Descriptor target, int permissions) throws IOException {
        Path path = target.path();
        if (FileStatus.isOnUnixDisk(path)) {
            FileStatus status = target.status();
            int kept = status.isFolder() ? status.mode() & SETGID : 0;
            int forGroup = sharesByGroup() ? 060 | (permissions & 0100) >> 3 : 0;
            Files.setAttribute(path, "unix:mode", kept | forGroup | (permissions & 0777));
        } else if (Memory.holds(path)) {
            Set<PosixFilePermission> named = EnumSet.allOf(PosixFilePermission.class);
            named.removeIf(permission -> (permissions & bitOf(permission)) == 0);
            Files.setPosixFilePermissions(path, named);
        }
    }

    static int modeOf(Set<?> permissions) {
        return permissions.stream()
                .mapToInt(permission -> bitOf((PosixFilePermission) permission))
                .sum();
    }

    @SuppressWarnings("EnumOrdinal") // The JDK declares them in the order of the bits.
    private static int bitOf(PosixFilePermission permission) {
        return 0400 >> permission.ordinal();
    }

    /** A service without root cannot give a file to a slot, so the slot reaches it through the group. */
    private boolean sharesByGroup() {
        return kind == Kind.SLOT && Posix.uid() != 0;
    }
}
