package dev.slotrun.relay.spi;

import java.util.List;

/** Receives what an attempt shows of itself, with every secret masked. Called by one thread at a time. */
@FunctionalInterface
public interface AttemptSink {

    /** The log file has grown. */
    default void logged() {}

    /** An agent's rendered prompts, before the first is sent. */
    void prompt(String system, List<String> messages);
}
