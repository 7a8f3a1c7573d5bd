package dev.slotrun.relay.internal.run;

import dev.slotrun.Cancellation;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RunListener;
import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.relay.engine.AttemptResult;
import dev.slotrun.relay.engine.Decider;
import dev.slotrun.relay.engine.Decision;
import dev.slotrun.relay.engine.Event;
import dev.slotrun.relay.engine.Flow;
import dev.slotrun.relay.engine.History;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.engine.Steps;
import dev.slotrun.relay.engine.Task;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.internal.node.Room;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.relay.spi.Attempt;
import dev.slotrun.tenants.Meter;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** One pass over a claimed run: does what the decider says, on the calling thread. A loop's items get threads of their own. */
final class Drive {
    private final RunStore store;
    private final NodeRunner nodes;
    private final StateFolders states;
    private final StoredRun run;
    private final Attempt.Run context;
    private final Flow flow;
    private final RunListener listener;
    private final Pacer pacer;
    private final Cancellation cancellation;
    private final StoredJournal journal;
    private final Steps steps;
    /** What other threads leave for this one, which alone touches the history. */
    private final BlockingQueue<Runnable> inbox = new LinkedBlockingQueue<>();

    private History history = History.EMPTY;
    /** Set once this process is to start nothing more of the run. */
    private boolean leaving;

    Drive(
            RunStore store,
            NodeRunner nodes,
            StateFolders states,
            StoredRun run,
            Attempt.Run context,
            RunListener listener,
            Pacer pacer,
            Cancellation cancellation) {
        this.store = store;
        this.nodes = nodes;
        this.states = states;
        this.run = run;
        this.context = context;
        this.flow = context.relay().flow();
        this.listener = listener;
        this.pacer = pacer;
        this.cancellation = cancellation;
        this.journal = new StoredJournal(store, nodes, run, context.relay(), cancellation);
        this.steps = new Steps(journal);
    }

    void prepare() throws IOException {
        journal.restoreFiles();
        var _ = run.folder().input();
    }

    /** Returns the run once it has ended or waits, or as it is if it had to be left. No attempt outlasts this call. */
    StoredRun toEnd() {
        Decision last;
        try (ExecutorService items = Executors.newVirtualThreadPerTaskExecutor();
                var _ = cancellation.onCancel(() -> inbox.add(() -> {}))) {
            last = follow(items);
        }
        return switch (last) {
            case Decision.Complete _ -> finish(StoredRun.Status.COMPLETED, null);
            case Decision.Fail(AttemptId attempt) ->
                finish(
                        StoredRun.Status.FAILED,
                        ((AttemptResult.Failed) Objects.requireNonNull(
                                        journal.read(attempt).orElseThrow().result()))
                                .failure()
                                .asErrorOf(attempt.step()));
            case Decision _ when cancellation.isCancelled() -> store.finish(run, StoredRun.Status.STOPPED, null);
            case Decision.Ask question when !leaving -> setAside(question);
            default -> store.find(run.id()).orElse(run);
        };
    }

    private Decision follow(ExecutorService items) {
        while (true) {
            Decision decision = decide();
            boolean goesOn = !leaving
                    && !cancellation.isCancelled()
                    && !Thread.currentThread().isInterrupted();
            switch (decision) {
                case Decision.Start(List<Task> tasks) when goesOn -> start(tasks.getFirst(), items);
                case Decision.Wait(long until) when goesOn -> await(until);
                default -> {
                    return decision;
                }
            }
        }
    }

    private Decision decide() {
        for (Runnable news = inbox.poll(); news != null; news = inbox.poll()) {
            news.run();
        }
        return Decider.decide(flow, history, System.currentTimeMillis());
    }

    private void await(long until) {
        try {
            Runnable news = inbox.poll(until - System.currentTimeMillis(), TimeUnit.MILLISECONDS);
            if (news != null) {
                news.run();
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    private void start(Task task, ExecutorService items) {
        switch (steps.recall(task)) {
            case Steps.Known(Event event) -> recalled(event);
            case Steps.Due due when !context.relay().doesWork(task.step()) -> add(take(due, history, null));
            case Steps.Due due -> startInTurn(task, due, items);
        }
    }

    /** The turn is waited for here, so a loop has one place in its user's queue and one thread for each item that runs. */
    private void startInTurn(Task task, Steps.Due due, ExecutorService items) {
        Turn turn = awaitTurn(task.step());
        if (turn == null) {
            leaving = true;
            return;
        }
        boolean handedOn = false;
        try {
            if (!task.step().isItem()) {
                add(take(due, history, turn.state));
            } else if (decide() instanceof Decision.Start(List<Task> still) && still.contains(task) && !leaving) {
                History before = history;
                history = history.started(task);
                items.execute(() -> takeItem(due, before, turn));
                handedOn = true;
            }
        } finally {
            if (!handedOn) {
                turn.close();
            }
        }
    }

    private void takeItem(Steps.Due due, History before, Turn turn) {
        // The news comes before the turn is free, so that no item starts after one that has failed for good.
        try (turn) {
            try {
                Event event = take(due, before, turn.state);
                inbox.add(() -> add(event));
            } catch (RuntimeException | Error fault) {
                inbox.add(() -> {
                    throw fault;
                });
            }
        }
    }

    private @Nullable Turn awaitTurn(StepId step) {
        Node node = context.relay().plan().node(step.node());
        boolean keepsState = context.relay().keepsState(step);
        // First, or those who wait for the folder would hold every turn.
        StateFolders.Hold state = keepsState ? states.take(run, cancellation) : null;
        boolean given = false;
        try {
            given = (state != null || !keepsState) && pacer.awaitTurn(node);
            return given ? new Turn(node, state) : null;
        } finally {
            if (!given && state != null) {
                state.close();
            }
        }
    }

    private final class Turn implements AutoCloseable {
        final Node node;
        final StateFolders.@Nullable Hold state;

        Turn(Node node, StateFolders.@Nullable Hold state) {
            this.node = node;
            this.state = state;
        }

        @Override
        public void close() {
            try (state) {
                pacer.endTurn(node);
            }
        }
    }

    private Event take(Steps.Due due, History before, StateFolders.@Nullable Hold state) {
        AttemptId id = due.id();
        AttemptResult.Spread loop = due.gathers();
        var attempt = new Attempt(
                context,
                id,
                before.routes().keySet(),
                steps.failureBefore(id),
                state == null ? null : state.folder,
                loop == null
                        ? null
                        : new Attempt.Gathering(
                                loop.items(), item -> run.folder().output(new StepId(id.node(), item))));
        return steps.take(due, () -> {
            if (loop == null) {
                listener.started(id);
            }
            return state == null ? perform(attempt) : performWith(state, attempt);
        });
    }

    private AttemptResult perform(Attempt attempt) {
        return nodes.run(attempt, journal.sinkOf(attempt.id(), listener), cancellation);
    }

    private AttemptResult performWith(StateFolders.Hold state, Attempt attempt) {
        try {
            Room.await(run.folder().root(), cancellation, () -> state.prepare(nodes));
            AttemptResult result = perform(attempt);
            Room.await(
                    run.folder().root(),
                    cancellation,
                    () -> nodes.tenants().usage().add(run.user(), Meter.BYTES, state.keep()));
            return result;
        } catch (IOException error) {
            return journal.unsynced("its state", error);
        }
    }

    private void recalled(Event event) {
        history = history.plus(event);
        StepId step = event.attempt().step();
        if (event.result() instanceof AttemptResult.Open) {
            listener.started(event.attempt());
            tell(event);
        } else if (event.result() instanceof AttemptResult.Done && !step.isItem()) {
            restoreAnswer(step);
            listener.kept(step.node());
        }
    }

    /** An answer may have come since the run's files were restored. */
    private void restoreAnswer(StepId step) {
        try {
            if (context.relay().plan().node(step.node()) instanceof Node.Wait
                    && run.folder().output(step).isEmpty()) {
                journal.restoreFiles();
            }
        } catch (IOException error) {
            throw RelayException.unreadable(run.id(), error);
        }
    }

    private void add(Event event) {
        // Only a stop or this process's end interrupts an attempt, and then the next is not this process's to make.
        leaving |= event.result() instanceof AttemptResult.Failed(Failure failure)
                && failure.kind() == Failure.Kind.INTERRUPTED;
        history = history.plus(event);
        if (event.result() instanceof AttemptResult.Done) {
            restoreAnswer(event.attempt().step());
        }
        tell(event);
    }

    private void tell(Event event) {
        StepId step = event.attempt().step();
        switch (event.result()) {
            case AttemptResult.Done(String route) -> listener.finished(step, route);
            case AttemptResult.Failed(Failure failure) ->
                listener.failed(
                        step,
                        failure,
                        leaving
                                ? null
                                : history.triesOf(step)
                                        .pause(flow.step(step.node()).retry()));
            case AttemptResult.Asked _ -> listener.asked(step.node());
            case AttemptResult.Spread _ -> {}
        }
        History.Loop loop = history.loop();
        if (loop != null) {
            listener.looped(loop.finished().cardinality(), loop.items());
        }
    }

    private StoredRun setAside(Decision.Ask question) {
        journal.sizes.chargeWhole(run);
        return store.setAside(run, question).orElseGet(() -> {
            if (store.find(run.id()).filter(StoredRun::stopping).isPresent()) {
                return store.finish(run, StoredRun.Status.STOPPED, null);
            }
            history = history.nudged();
            return toEnd();
        });
    }

    private StoredRun finish(StoredRun.Status status, @Nullable String error) {
        var ended = new AtomicReference<StoredRun>();
        journal.patiently(() -> ended.set(store.finish(run, status, error)));
        return Objects.requireNonNull(ended.get());
    }
}
