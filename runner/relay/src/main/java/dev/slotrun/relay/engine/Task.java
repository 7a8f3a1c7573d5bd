package dev.slotrun.relay.engine;

/**
 * Asks what became of the next attempt at a step, which is made if it has not been.
 *
 * @param after the number of the last attempt that is known to have ended, or 0
 * @param closes whether the attempt is open, and is to end now: a loop with its values, a wait for lack of an answer
 */
public record Task(StepId step, int after, boolean closes) {}
