package dev.slotrun;

/** How a command is run. */
public enum Engine {
    /** A plain Python call runs in an interpreter that is already waiting; anything else runs cold. */
    AUTO,
    /** Always starts a new program. */
    COLD,
    /**
     * Runs a plain Python call inside this JVM, with no CPython, root or Linux. The step shares the JVM's uid and heap,
     * and has no native code, processes or sockets. Needs {@code slotrun-graalpy} on the class path.
     */
    GRAALPY
}
