package dev.slotrun.base;

import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Objects;
import java.util.OptionalInt;
import jnr.posix.Group;
import jnr.posix.POSIX;
import jnr.posix.POSIXFactory;
import jnr.posix.Passwd;

/** Modes, groups and identity. The first use is slow, so callers start other work before it. */
public final class Posix {
    public static final POSIX LIBC =
            "Linux".equals(System.getProperty("os.name")) ? LazyPosix.load() : POSIXFactory.getNativePOSIX();

    private static final int ENOENT = 2;
    private static final int EACCES = 13;
    private static final int ENOTDIR = 20;

    private Posix() {}

    /** Does the slow first use now. */
    public static void load() {
        uid();
        Objects.requireNonNull(LinuxCalls.LIBC);
    }

    public static int uid() {
        return LIBC.geteuid();
    }

    /** For root, and for good. Every thread follows. */
    public static void become(int uid, int gid, Path subject) throws IOException {
        String account = nameOf(uid, "");
        check(
                account.isEmpty() ? LinuxCalls.LIBC.setgroups(0, new int[0]) : LinuxCalls.LIBC.initgroups(account, gid),
                subject);
        check(LIBC.setgid(gid), subject);
        check(LIBC.setuid(uid), subject);
    }

    public static boolean isInGroup(int gid) {
        return LIBC.getegid() == gid || Arrays.stream(LIBC.getgroups()).anyMatch(member -> member == gid);
    }

    // These three return pointers into one static buffer of libc.
    public static synchronized OptionalInt uidOf(String account) {
        Passwd entry = LIBC.getpwnam(account);
        return entry == null ? OptionalInt.empty() : OptionalInt.of((int) entry.getUID());
    }

    public static synchronized String nameOf(int uid, String fallback) {
        Passwd entry = LIBC.getpwuid(uid);
        return entry == null ? fallback : entry.getLoginName();
    }

    public static synchronized OptionalInt gidOf(String group) {
        Group entry = LIBC.getgrnam(group);
        return entry == null ? OptionalInt.empty() : OptionalInt.of((int) entry.getGID());
    }

    /** PosixFilePermission cannot express the setgid bit. */
    public static void setMode(Path path, int mode) throws IOException {
        check(LIBC.chmod(path.toString(), mode), path);
    }

    public static void setGroup(Path path, int gid) throws IOException {
        check(LIBC.chown(path.toString(), -1, gid), path);
    }

    public static int check(int result, Path path) throws FileSystemException {
        if (result < 0) {
            throw lastError(path);
        }
        return result;
    }

    static FileSystemException lastError(Path path) {
        int errno = LIBC.errno();
        return switch (errno) {
            case ENOENT -> new NoSuchFileException(path.toString());
            case EACCES -> new AccessDeniedException(path.toString());
            case ENOTDIR -> new NotDirectoryException(path.toString());
            default -> new FileSystemException(path.toString(), null, LIBC.strerror(errno));
        };
    }
}
