package dev.slotrun.relay.internal.node;

import dev.slotrun.Cancellation;
import dev.slotrun.models.Caller;
import dev.slotrun.models.Tokens;
import java.time.Duration;

/** An agent's attempt, as its model sees it. */
record AgentCaller(Deadline deadline, AttemptLog log) implements Caller {
    @Override
    public Duration remaining() {
        if (Thread.currentThread().isInterrupted()) {
            throw AttemptFailed.interrupted();
        }
        return deadline.remaining();
    }

    @Override
    public void sleep(Duration time) {
        deadline.sleep(time);
    }

    @Override
    public Cancellation cancellation() {
        return deadline.cancellation();
    }

    @Override
    public void note(String line) {
        log.line(line);
    }

    @Override
    public void spent(Tokens tokens) {
        log.spent(tokens);
    }
}
