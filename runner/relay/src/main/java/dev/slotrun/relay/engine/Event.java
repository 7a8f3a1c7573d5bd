package dev.slotrun.relay.engine;

import java.util.BitSet;

/**
 * What became of a task.
 *
 * @param at when the attempt came that far, in milliseconds since 1970
 * @param finishedItems those that a loop which has just been spread had finished before
 * @param left by an item that has finished
 */
public record Event(AttemptId attempt, AttemptResult result, long at, BitSet finishedItems, Yield left) {
    public Event(AttemptId attempt, AttemptResult result, long at) {
        this(attempt, result, at, new BitSet(), Yield.NONE);
    }
}
