package dev.slotrun.temporal.internal.run;

/** Names one attempt of a run. Stored, and part of workflow histories. */
public record AttemptId(String node, int number) {

    /** No node's id has a dot in it. */
    String name() {
        return node + "." + number;
    }
}
