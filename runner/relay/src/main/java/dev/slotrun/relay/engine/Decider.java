package dev.slotrun.relay.engine;

import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/** From a plan and a run's history to what happens next. It has no clock, thread or I/O, so a replay decides the same. */
public final class Decider {
    private Decider() {}

    /** {@code now} is in milliseconds since 1970. */
    public static Decision decide(Flow flow, History history, long now) {
        String node = flow.next(history.routes()).orElse(null);
        if (node == null) {
            return new Decision.Complete();
        }
        Flow.Step plan = flow.step(node);
        if (history.isRunning(StepId.of(node))) {
            return new Decision.Wait(Decision.NEVER);
        }
        Decision.Ask question = history.question();
        if (question != null) {
            return question.until() > now ? question : closing(question.attempt());
        }
        History.Loop loop = history.loop();
        if (loop != null && loop.left().exceedsLimits()) {
            return history.running().isEmpty() ? closing(loop.attempt()) : new Decision.Wait(Decision.NEVER);
        }
        List<StepId> steps = loop == null ? List.of(StepId.of(node)) : window(loop, plan.maxParallel());
        return loop != null && steps.isEmpty() ? closing(loop.attempt()) : among(steps, plan.retry(), history, now);
    }

    private static Decision closing(AttemptId open) {
        return new Decision.Start(List.of(new Task(open.step(), open.number() - 1, true)));
    }

    /** The first unfinished items. One that waits to be tried again keeps its place, so a struggling service gets no more. */
    private static List<StepId> window(History.Loop loop, int places) {
        BitSet finished = loop.finished();
        List<StepId> items = new ArrayList<>();
        for (int item = finished.nextClearBit(0);
                item < loop.items() && items.size() < places;
                item = finished.nextClearBit(item + 1)) {
            items.add(new StepId(loop.attempt().node(), item));
        }
        return items;
    }

    /** Once a step has failed for good, no other starts. Those that are running may still finish, and are kept. */
    private static Decision among(List<StepId> steps, Retry retry, History history, long now) {
        List<Task> due = new ArrayList<>();
        long soonest = Decision.NEVER;
        for (StepId step : steps) {
            if (history.isRunning(step)) {
                continue;
            }
            Tries tries = history.triesOf(step);
            Duration pause = tries.pause(retry);
            if (pause == null) {
                return history.running().isEmpty()
                        ? new Decision.Fail(new AttemptId(step, tries.number()))
                        : new Decision.Wait(Decision.NEVER);
            }
            if (pause.isZero() || tries.at() + pause.toMillis() <= now) {
                due.add(new Task(step, tries.number(), false));
            } else {
                soonest = Math.min(soonest, tries.at() + pause.toMillis());
            }
        }
        return due.isEmpty() ? new Decision.Wait(soonest) : new Decision.Start(due);
    }
}
