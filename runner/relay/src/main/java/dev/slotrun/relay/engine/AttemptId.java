package dev.slotrun.relay.engine;

/**
 * Names one attempt of a run.
 *
 * @param node the step, as text
 * @param number from 1 without a gap, and never used twice for one step of one run
 */
public record AttemptId(String node, int number) {
    public AttemptId(StepId step, int number) {
        this(step.toString(), number);
    }

    public StepId step() {
        return StepId.parse(node);
    }
}
