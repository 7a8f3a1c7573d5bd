package dev.slotrun.relay.internal.node;

/** How an attempt ended. Small and free of secrets: the node's value is in its folder, not here. */
public sealed interface AttemptResult permits AttemptResult.Done, Failure {

    /** The node has finished, its files are on disk to stay, and it took this route. */
    record Done(String route) implements AttemptResult {}
}
