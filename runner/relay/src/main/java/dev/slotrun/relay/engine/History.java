package dev.slotrun.relay.engine;

import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * All that the {@link Decider} needs of a run's events. It is immutable, and does not grow with a loop but by a bit an item.
 *
 * @param routes from the id of each finished node to the route that it took
 * @param last the attempt that finished the last of them
 * @param tries of each unfinished step that has failed
 * @param running the steps whose tasks have been started, and not answered yet
 * @param loop set while the current node's attempt is spread
 * @param question set while the current node's attempt waits for its answer
 */
public record History(
        Map<String, String> routes,
        @Nullable AttemptId last,
        Map<String, Tries> tries,
        Set<String> running,
        @Nullable Loop loop,
        Decision.@Nullable Ask question) {
    public static final History EMPTY = new History(Map.of(), null, Map.of(), Set.of(), null, null);

    /** {@code done} is as {@link BitSet#toByteArray} gives it, and is never changed. */
    @SuppressWarnings("ArrayRecordComponent")
    public record Loop(AttemptId attempt, int items, byte[] done, Yield left) {
        public BitSet finished() {
            return BitSet.valueOf(done);
        }

        Loop with(int item, Yield own) {
            BitSet more = finished();
            more.set(item);
            return new Loop(attempt, items, more.toByteArray(), left.plus(own));
        }
    }

    public Tries triesOf(StepId step) {
        return tries.getOrDefault(step.toString(), Tries.NONE);
    }

    public boolean isRunning(StepId step) {
        return running.contains(step.toString());
    }

    public History started(Task task) {
        Set<String> more = new HashSet<>(running);
        more.add(task.step().toString());
        return new History(routes, last, tries, more, loop, question);
    }

    /** The question may have been answered. Only the journal knows, so it is looked at again. */
    public History nudged() {
        return new History(routes, last, tries, running, loop, null);
    }

    public History plus(Event event) {
        AttemptId attempt = event.attempt();
        StepId step = attempt.step();
        Set<String> others = new HashSet<>(running);
        others.remove(attempt.node());
        Map<String, Tries> counted = new HashMap<>(tries);
        return switch (event.result()) {
            case AttemptResult.Done _
            when step.isItem() -> {
                counted.remove(attempt.node());
                yield new History(
                        routes,
                        last,
                        counted,
                        others,
                        Objects.requireNonNull(loop).with(step.item(), event.left()),
                        null);
            }
            case AttemptResult.Done(String route) -> {
                Map<String, String> taken = new HashMap<>(routes);
                taken.put(step.node(), route);
                yield new History(taken, attempt, Map.of(), others, null, null);
            }
            case AttemptResult.Failed failed -> {
                counted.put(attempt.node(), triesOf(step).plus(attempt.number(), event.at(), failed.failure()));
                yield new History(routes, last, counted, others, step.isItem() ? loop : null, null);
            }
            case AttemptResult.Spread(int items) ->
                new History(
                        routes,
                        last,
                        tries,
                        others,
                        new Loop(attempt, items, event.finishedItems().toByteArray(), Yield.NONE),
                        null);
            case AttemptResult.Asked(long until) ->
                new History(routes, last, tries, others, null, new Decision.Ask(attempt, until));
        };
    }
}
