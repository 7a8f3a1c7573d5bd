package dev.slotrun;

/** Receives all of a command's stdout and stderr as it comes. A slow listener slows the command. */
@FunctionalInterface
public interface LogListener {
    /** Drops everything. */
    LogListener NONE = (stream, chunk) -> {};

    /** Called by one thread at a time. A chunk may end in the middle of a line or of a character. */
    void onLog(Stream stream, byte[] chunk);

    /** Called when the command has begun, and so was not refused. It may be called again. */
    default void onStart() {}

    /** Which stream a chunk was written to. */
    enum Stream {
        /** Standard output. */
        STDOUT,
        /** Standard error, which also carries the runner's own remarks. */
        STDERR
    }
}
