package dev.slotrun.relay.spi;

import dev.slotrun.relay.Failure;

/** How an attempt ended. Small and free of secrets: the node's value is in its folder, not here. */
public sealed interface AttemptResult {

    /** The node has finished, and took this route. The driver makes its files durable. */
    record Done(String route) implements AttemptResult {}

    record Failed(Failure failure) implements AttemptResult {}
}
