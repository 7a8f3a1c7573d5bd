package dev.slotrun.relay.engine;

import dev.slotrun.relay.Failure;
import java.time.Instant;
import java.util.BitSet;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Answers a task from the journal, or with one attempt. So a task can be repeated, and what has finished never runs again. */
public record Steps(Journal journal) {
    /** What a task needs. */
    public sealed interface Need {}

    public record Known(Event event) implements Need {}

    /**
     * An attempt to make.
     *
     * @param gathers set if it is a loop's open attempt, which is to put its items' values together
     */
    public record Due(AttemptId id, AttemptResult.@Nullable Spread gathers) implements Need {}

    public Need recall(Task task) {
        for (int number = task.after() + 1; ; number++) {
            var id = new AttemptId(task.step(), number);
            Journal.Entry entry = journal.read(id).orElse(null);
            if (entry == null) {
                return new Due(id, null);
            }
            if (entry.result() == null || (entry.result() instanceof AttemptResult.Open && !entry.counts())) {
                entry = journal.cutOff(id);
            } else if (task.closes() && entry.result() instanceof AttemptResult.Spread spread) {
                return new Due(id, spread);
            } else if (task.closes() && entry.result() instanceof AttemptResult.Asked(long until)) {
                String message =
                        "no answer came by %s; resume the run to ask again".formatted(Instant.ofEpochMilli(until));
                entry = journal.record(id, new AttemptResult.Failed(new Failure(Failure.Kind.PERMANENT, message, 0)));
            }
            if (entry.counts() || entry.result() instanceof AttemptResult.Done) {
                return new Known(eventOf(id, entry));
            }
        }
    }

    public Event take(Due due, Supplier<AttemptResult> attempt) {
        if (due.gathers() == null) {
            journal.begin(due.id());
        }
        return eventOf(due.id(), journal.record(due.id(), attempt.get()));
    }

    /** How the step last failed by its own fault, if it has since the run was resumed. */
    public @Nullable Failure failureBefore(AttemptId id) {
        for (int number = id.number() - 1; number > 0; number--) {
            Journal.Entry entry = journal.read(new AttemptId(id.node(), number)).orElse(null);
            if (entry != null
                    && entry.counts()
                    && entry.result() instanceof AttemptResult.Failed(Failure failure)
                    && failure.kind().usesAnAttempt()) {
                return failure;
            }
        }
        return null;
    }

    private Event eventOf(AttemptId id, Journal.Entry entry) {
        AttemptResult result = Objects.requireNonNull(entry.result());
        return new Event(
                id,
                result,
                entry.at(),
                result instanceof AttemptResult.Spread ? journal.finishedItems(id.node()) : new BitSet(),
                result instanceof AttemptResult.Done && id.step().isItem() ? journal.leftBy(id) : Yield.NONE);
    }
}
