package dev.slotrun.base;

import jnr.ffi.LibraryLoader;
import jnr.ffi.annotations.In;
import jnr.ffi.annotations.Out;

/** The calls that jnr-posix lacks, through the binding that it has already loaded. */
public interface LinuxCalls {
    String LIBRARY = "libc.so.6";
    LinuxCalls LIBC = LibraryLoader.create(LinuxCalls.class).load(LIBRARY);

    long syscall(long number, long folder, String path, @In byte[] how, long size);

    long syscall(long number, long folder, @In byte[] path, @In byte[] how, long size);

    int statx(int folder, String path, int flags, int mask, @Out byte[] status);

    int fcntl(int descriptor, int command, byte[] lock);

    long getxattr(String path, String name, @Out byte[] value, long size);

    int setxattr(String path, String name, @In byte[] value, long size, int flags);

    int poll(byte[] descriptors, long count, int millis);

    int syncfs(int descriptor);

    int setgroups(long count, @In int[] groups);

    int initgroups(String account, int group);

    int inotify_init1(int flags);

    int inotify_add_watch(int descriptor, String path, int mask);

    int inotify_rm_watch(int descriptor, int watch);
}
