package dev.slotrun.relay.spi;

import java.util.List;

/** Receives what an attempt shows of itself, with every secret masked. Called by one thread at a time. */
@FunctionalInterface
public interface AttemptSink {

    /** The next piece of the log, as it is added to the log file. It may end in the middle of a character. */
    void log(byte[] chunk);

    /** An agent's rendered prompts, before the first is sent. */
    default void prompt(String system, List<String> messages) {}
}
