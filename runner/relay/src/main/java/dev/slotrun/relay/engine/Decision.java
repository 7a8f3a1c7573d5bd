package dev.slotrun.relay.engine;

import java.util.List;

/** What happens next in a run. Times are milliseconds since 1970. */
public sealed interface Decision {
    long NEVER = Long.MAX_VALUE;

    /** A driver may start only the first few, and ask again. */
    record Start(List<Task> tasks) implements Decision {}

    /** Until then, or until a step that is running has ended. */
    record Wait(long until) implements Decision {}

    /** Nothing runs until then, or until this attempt is answered. */
    record Ask(AttemptId attempt, long until) implements Decision {}

    record Complete() implements Decision {}

    /** This attempt was the last that its step gets. Nothing runs any more. */
    record Fail(AttemptId attempt) implements Decision {}
}
