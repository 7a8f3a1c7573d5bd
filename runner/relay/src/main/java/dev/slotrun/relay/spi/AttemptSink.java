package dev.slotrun.relay.spi;

import dev.slotrun.models.Tokens;

/** Receives what an attempt shows of itself, with every secret masked. Called by one thread at a time. */
@FunctionalInterface
public interface AttemptSink {

    /** The log file has grown. */
    default void logged() {}

    /** An agent's rendered {@code {"system", "messages"}}, before the first is sent. */
    void prompt(byte[] json);

    /** An agent has made one more call of its model. */
    default void spent(Tokens tokens) {}
}
