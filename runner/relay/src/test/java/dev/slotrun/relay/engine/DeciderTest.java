package dev.slotrun.relay.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.relay.Failure;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Seeded runs of random plans, in which steps end in any order, fail in every way, and the driver dies at any moment. */
class DeciderTest {
    @Test
    void whateverHappensEachStepFinishesOnceAndInItsPlace() {
        Set<String> seen = new HashSet<>();
        for (int seed = 0; seed < 1500; seed++) {
            var run = new Simulation(seed, seen);
            run.toTheEnd();
            assertThat(run.finished)
                    .as("seed %d", seed)
                    .doesNotHaveDuplicates()
                    .containsExactlyInAnyOrderElementsOf(run.expected());
        }
        assertThat(seen).contains("crash", "resume", "answer", "timeout", "full window", "back-off", "empty loop");
    }

    @ParameterizedTest
    @EnumSource(Failure.Kind.class)
    void noKindOfFailureRepeatsAStepWithoutEnd(Failure.Kind kind) {
        Tries tries = Tries.NONE;
        while (tries.number() < 1000 && tries.pause(Retry.NEVER) != null) {
            tries = tries.plus(tries.number() + 1, 0, new Failure(kind, "why", 0));
        }
        assertThat(tries.number()).isBetween(kind.usesAnAttempt() ? 1 : 3, 300);
    }

    private static final class Simulation implements Journal {
        private static final Retry RETRY = new Retry(3, 1000);

        final List<StepId> finished = new ArrayList<>();
        private final Random chance;
        private final Set<String> seen;
        private final Flow flow;
        private final Map<String, Integer> loops = new HashMap<>();
        private final Set<String> waits = new HashSet<>();
        private final Map<AttemptId, Entry> entries = new HashMap<>();
        private final List<Steps.Due> running = new ArrayList<>();
        private final Steps steps = new Steps(this);
        private History history = History.EMPTY;
        private long now = 1;

        Simulation(int seed, Set<String> seen) {
            this.seen = seen;
            chance = new Random(seed);
            int count = 1 + chance.nextInt(6);
            Map<String, Flow.Step> plan = new HashMap<>();
            for (int at = 0; at < count; at++) {
                String node = "n" + at;
                Map<String, String> routes =
                        new HashMap<>(Map.of(Flow.ONLY_ROUTE, at + 1 < count ? "n" + (at + 1) : Flow.END));
                switch (chance.nextInt(4)) {
                    case 0 -> loops.put(node, chance.nextInt(12));
                    case 1 -> waits.add(node);
                    case 2 -> routes.put("skip", at + 2 < count ? "n" + (at + 2) : Flow.END);
                    default -> {}
                }
                plan.put(node, new Flow.Step(routes, RETRY, 1 + chance.nextInt(4)));
            }
            flow = new Flow("n0", "n" + (count - 1), plan);
        }

        List<StepId> expected() {
            List<StepId> path = new ArrayList<>();
            for (String node = flow.start();
                    !node.equals(Flow.END);
                    node = flow.step(node).routes().get(history.routes().get(node))) {
                String loop = node;
                IntStream.range(0, loops.getOrDefault(node, 0)).forEach(item -> path.add(new StepId(loop, item)));
                path.add(StepId.of(node));
            }
            return path;
        }

        void toTheEnd() {
            for (int round = 0; round < 100_000; round++) {
                Decision decision = Decider.decide(flow, history, now);
                assertThat(Decider.decide(flow, history, now)).isEqualTo(decision);
                if (chance.nextInt(60) == 0) {
                    seen.add("crash");
                    restart();
                    continue;
                }
                switch (decision) {
                    case Decision.Complete _ -> {
                        assertThat(running).isEmpty();
                        return;
                    }
                    case Decision.Start(List<Task> tasks) ->
                        tasks.subList(0, 1 + chance.nextInt(tasks.size())).forEach(this::start);
                    case Decision.Wait(long until) -> await(until);
                    case Decision.Ask question -> answerOrNot(question);
                    case Decision.Fail(AttemptId attempt) -> resume(attempt);
                }
            }
            throw new AssertionError("the run never ends");
        }

        private void start(Task task) {
            history = history.started(task);
            switch (steps.recall(task)) {
                case Steps.Known(Event event) -> history = history.plus(event);
                case Steps.Due due -> {
                    requireDue(due);
                    if (due.gathers() == null) {
                        begin(due.id());
                    }
                    running.add(due);
                    int places = flow.step(task.step().node()).maxParallel();
                    assertThat(running).hasSizeLessThanOrEqualTo(task.step().isItem() ? places : 1);
                    seen.add(running.size() == places && places > 1 ? "full window" : "");
                }
            }
        }

        private void requireDue(Steps.Due due) {
            StepId step = due.id().step();
            assertThat(finished).doesNotContain(step);
            if (due.gathers() != null) {
                assertThat(finishedItems(step.node()).cardinality()).isEqualTo(loops.get(step.node()));
                seen.add(due.gathers().items() == 0 ? "empty loop" : "");
                return;
            }
            List<Entry> failures = IntStream.range(1, due.id().number())
                    .mapToObj(number -> entries.get(new AttemptId(step, number)))
                    .filter(entry -> entry.counts()
                            && entry.result() instanceof AttemptResult.Failed(Failure failure)
                            && failure.kind().usesAnAttempt())
                    .toList();
            assertThat(failures).hasSizeLessThan(RETRY.maxAttempts());
            if (!failures.isEmpty()) {
                seen.add("back-off");
                assertThat(now)
                        .isGreaterThanOrEqualTo(failures.getLast().at()
                                + RETRY.waitAfter(failures.size()).toMillis());
            }
        }

        private void await(long until) {
            assertThat(until > now && (until < Decision.NEVER || !running.isEmpty()))
                    .as("something ends the wait")
                    .isTrue();
            if (running.isEmpty() || (until < Decision.NEVER && chance.nextBoolean())) {
                now = until;
                return;
            }
            Steps.Due due = running.remove(chance.nextInt(running.size()));
            Entry entry = record(due.id(), resultOf(due));
            history = history.plus(new Event(
                    due.id(), entry.result(), entry.at(), finishedItems(due.id().node()), Yield.NONE));
        }

        private AttemptResult resultOf(Steps.Due due) {
            String step = due.id().node();
            if (chance.nextInt(4) == 0) {
                Failure.Kind[] kinds = Failure.Kind.values();
                return new AttemptResult.Failed(new Failure(kinds[chance.nextInt(kinds.length)], "why", 0));
            }
            if (loops.containsKey(step) && due.gathers() == null) {
                return new AttemptResult.Spread(loops.get(step));
            }
            if (waits.contains(step)) {
                return new AttemptResult.Asked(now + 500);
            }
            List<String> routes = flow.step(due.id().step().node()).routes().keySet().stream()
                    .sorted()
                    .toList();
            return new AttemptResult.Done(routes.get(chance.nextInt(routes.size())));
        }

        private void answerOrNot(Decision.Ask question) {
            assertThat(running).isEmpty();
            switch (chance.nextInt(4)) {
                case 0 -> {
                    seen.add("timeout");
                    now = question.until();
                }
                case 1 -> history = history.nudged();
                default -> {
                    seen.add("answer");
                    record(question.attempt(), new AttemptResult.Done(Flow.ONLY_ROUTE));
                    // The news of an answer may be lost, and its time run out, and it still stands.
                    history = chance.nextBoolean() ? history.nudged() : history;
                    now = question.until();
                }
            }
        }

        private void resume(AttemptId failed) {
            seen.add("resume");
            assertThat(running).isEmpty();
            assertThat(entries.get(failed).result()).isInstanceOf(AttemptResult.Failed.class);
            entries.replaceAll((_, entry) -> new Entry(entry.result(), entry.at(), false));
            restart();
        }

        private void restart() {
            running.clear();
            history = History.EMPTY;
        }

        @Override
        public Optional<Entry> read(AttemptId id) {
            return Optional.ofNullable(entries.get(id));
        }

        @Override
        public void begin(AttemptId id) {
            assertThat(entries.put(id, new Entry(null, now, true))).isNull();
        }

        @Override
        public Entry record(AttemptId id, AttemptResult result) {
            Entry before = entries.get(id);
            if (before.result() == null || before.result() instanceof AttemptResult.Open) {
                entries.put(id, new Entry(result, now, before.counts()));
                if (result instanceof AttemptResult.Done) {
                    finished.add(id.step());
                }
            }
            return entries.get(id);
        }

        @Override
        public Entry cutOff(AttemptId id) {
            return record(id, new AttemptResult.Failed(new Failure(Failure.Kind.INTERRUPTED, "lost", 0)));
        }

        @Override
        public Yield leftBy(AttemptId id) {
            return Yield.NONE;
        }

        @Override
        public BitSet finishedItems(String node) {
            BitSet items = new BitSet();
            finished.stream()
                    .filter(step -> step.isItem() && step.node().equals(node))
                    .forEach(step -> items.set(step.item()));
            return items;
        }
    }
}
