package dev.slotrun.base;

import java.lang.reflect.AccessibleObject;
import jnr.ffi.LibraryLoader;
import jnr.ffi.mapper.TypeMapper;
import jnr.posix.Crypt;
import jnr.posix.LibC;
import jnr.posix.LibCProvider;
import jnr.posix.LinuxLibC;
import jnr.posix.POSIX;
import jnr.posix.POSIXHandler;
import jnr.posix.util.DefaultPOSIXHandler;
import org.jspecify.annotations.Nullable;

/**
 * Puts jnr-posix together so that it binds a function at its first call. Its own factory binds some two hundred at
 * once, which is a fifth of a command's start-up, and has no setting against that.
 */
final class LazyPosix implements LibCProvider {
    private final LibC libc;

    private LazyPosix(LibC libc) {
        this.libc = libc;
    }

    static POSIX load() {
        try {
            Object types = opened(Class.forName("jnr.posix.POSIXTypeMapper").getField("INSTANCE"))
                    .get(null);
            LibC libc = LibraryLoader.create(LinuxLibC.class)
                    .mapper((TypeMapper) types)
                    .load(LinuxCalls.LIBRARY);
            return (POSIX) opened(Class.forName("jnr.posix.LinuxPOSIX")
                            .getDeclaredConstructor(LibCProvider.class, POSIXHandler.class))
                    .newInstance(new LazyPosix(libc), new DefaultPOSIXHandler());
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(
                    "this jnr-posix does not fit Slotrun; use the version that its pom names", error);
        }
    }

    @Override
    public LibC getLibC() {
        return libc;
    }

    /** Nothing here hashes a password. */
    @Override
    public @Nullable Crypt getCrypt() {
        return null;
    }

    private static <T extends AccessibleObject> T opened(T member) {
        member.setAccessible(true);
        return member;
    }
}
