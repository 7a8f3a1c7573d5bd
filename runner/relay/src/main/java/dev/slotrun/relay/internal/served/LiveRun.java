package dev.slotrun.relay.internal.served;

import dev.slotrun.Cancellation;
import dev.slotrun.RunnerException;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.RunListener;
import dev.slotrun.relay.RunSummary.Status;
import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.run.Pacer;
import dev.slotrun.spi.Admission;
import dev.slotrun.spi.Pause;
import dev.slotrun.tenants.Standing;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** A run that this process is driving: what it waits for, and the means to stop it or to follow it. */
final class LiveRun implements RunListener, Pacer {
    private static final Duration LOOK_FOR_ROOM_EVERY = Duration.ofSeconds(1);

    final Cancellation stop = new Cancellation();

    /** Cancelled once this process has let go of the run, finished or not. */
    final Cancellation released = new Cancellation();

    final String user;
    private final Turns turns;
    private final AtomicInteger turnsHeld = new AtomicInteger();
    private volatile Status status = Status.STARTING;
    private volatile Cancellation nextChange = new Cancellation();

    /** Where nodes wait, users in turn. An agent mostly waits for its model, so it takes no script's place. */
    record Turns(Admission scripts, Admission agents, Standing standing, Retention retention, Cancellation draining) {
        /** No more than a user's queue holds by default, so that the agents' tools always find a place in it. */
        private static final int AGENTS_AT_ONCE = 64;

        static Turns of(int scripts, Standing standing, Retention retention, Cancellation draining) {
            return new Turns(
                    new Admission(scripts, Integer.MAX_VALUE),
                    new Admission(AGENTS_AT_ONCE, Integer.MAX_VALUE),
                    standing,
                    retention,
                    draining);
        }
    }

    LiveRun(String user, Turns turns) {
        this.user = user;
        this.turns = turns;
    }

    /** A loop that waits for one more turn is still running. */
    Status status() {
        return turnsHeld.get() > 0 ? Status.WORKFLOW_RUNNING : status;
    }

    @Override
    public boolean awaitTurn(Node node) {

        Admission queue = queueOf(node);
        IntSupplier quota = () -> node instanceof Node.Agent
                ? Integer.MAX_VALUE
                : turns.standing().quotaOf(user).commands();
        if (!queue.hasPlace(user, quota.getAsInt())) {
            status = Status.WAITING_FOR_CAPACITY;
            changed();
        }
        Cancellation either = new Cancellation();
        try (var _ = stop.onCancel(either::cancel);
                var _ = turns.draining().onCancel(either::cancel)) {
            while (!either.isCancelled() && queue.enter(user, quota, true, either)) {
                if (keepTurn(queue)) {
                    turnsHeld.incrementAndGet();
                    return true;
                }
                status = Status.WAITING_FOR_CAPACITY;
                changed();
                if (!Pause.sleep(LOOK_FOR_ROOM_EVERY, either)) {
                    break;
                }
            }
            return false;
        } catch (RunnerException closed) {
            return false;
        }
    }

    /** Gives the turn back unless the user's runs may take more disk. */
    private boolean keepTurn(Admission queue) {
        boolean kept = false;
        try {
            turns.retention().requireRoomForQueuedRun(user);
            kept = turns.retention().crowdedFor(user).isEmpty();
            return kept;
        } finally {
            if (!kept) {
                queue.leave(user);
            }
        }
    }

    @Override
    public void endTurn(Node node) {
        turnsHeld.decrementAndGet();
        queueOf(node).leave(user);
        changed();
    }

    @Override
    public void started(AttemptId attempt) {
        status = Status.WORKFLOW_RUNNING;
        changed();
    }

    @Override
    public void logged() {
        changed();
    }

    @Override
    public void finished(StepId step, String route) {
        changed();
    }

    @Override
    public void failed(StepId step, Failure failure, @Nullable Duration retryIn) {
        if (failure.kind() == Failure.Kind.BUSY) {
            status = Status.WAITING_FOR_CAPACITY;
        }
        changed();
    }

    void release() {
        released.cancel();
        changed();
    }

    /** Take it before reading the state, so that no change falls between the reading and the wait. */
    Cancellation nextChange() {
        return nextChange;
    }

    /** Waits until this process lets go of the run, the caller is cancelled, or the time is up. */
    void awaitRelease(Duration limit, Cancellation caller) {
        Cancellation either = new Cancellation();
        try (var _ = released.onCancel(either::cancel);
                var _ = caller.onCancel(either::cancel)) {
            Pause.sleep(limit, either);
        }
    }

    private synchronized void changed() {
        Cancellation due = nextChange;
        nextChange = new Cancellation();
        due.cancel();
    }

    private Admission queueOf(Node node) {
        return node instanceof Node.Agent ? turns.agents() : turns.scripts();
    }
}
