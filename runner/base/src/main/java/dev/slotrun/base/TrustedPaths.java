package dev.slotrun.base;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Says why code may reach files by path. A slot can swap any folder that it may write for a link, so such a tree is
 * reached through {@link Descriptor} or {@link UntrustedTree}. {@code ArchitectureTest} refuses a path-based call that
 * has no reason.
 */
@Target({ElementType.TYPE, ElementType.METHOD, ElementType.CONSTRUCTOR})
public @interface TrustedPaths {
    Reason[] value();

    /** Why no slot can steer the call. */
    enum Reason {
        /** No slot can write there, or above. */
        OWN,
        /** The person at the command line, or the embedding program, named it, and it is used with their rights. */
        CALLERS,
        /** An open {@link Descriptor}, or one name below it with no link followed. */
        HELD,
        /** It reads no content and changes nothing, and a false answer gives nobody a right. */
        LOOKS,
        /** It runs only in memory, or on a system without descriptors, where there are no slots. */
        PORTABLE
    }
}
