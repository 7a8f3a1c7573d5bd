package dev.slotrun.temporal.internal.worker;

import dev.slotrun.Cancellation;
import dev.slotrun.Runner;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.engine.AttemptResult;
import dev.slotrun.relay.engine.Event;
import dev.slotrun.relay.engine.History;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.engine.Steps;
import dev.slotrun.relay.engine.Task;
import dev.slotrun.relay.spi.DriverHost;
import dev.slotrun.relay.spi.Releases;
import dev.slotrun.spi.Pause;
import dev.slotrun.temporal.internal.run.Entries.End;
import dev.slotrun.temporal.internal.run.Passes;
import dev.slotrun.temporal.internal.run.RunRecord;
import dev.slotrun.temporal.internal.run.Shared;
import dev.slotrun.temporal.internal.run.StoreJournal;
import dev.slotrun.temporal.internal.run.StoredState;
import dev.slotrun.temporal.internal.store.StoreException;
import dev.slotrun.temporal.internal.workflow.NodeActivities;
import io.temporal.activity.Activity;
import io.temporal.activity.ActivityExecutionContext;
import io.temporal.activity.ActivityInfo;
import io.temporal.client.ActivityCanceledException;
import io.temporal.client.ActivityCompletionException;
import io.temporal.client.ActivityWorkerShutdownException;
import io.temporal.failure.ApplicationErrorCategory;
import io.temporal.failure.ApplicationFailure;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;

/** The activities. A task that has to wait for a place or for its state goes back to Temporal's queue, and the journal hears nothing of that. */
public final class NodeWorker implements NodeActivities {
    private static final Duration COMPLAIN_EVERY = Duration.ofSeconds(30);
    private static final Duration STATE_PAUSE = Duration.ofMillis(100);
    private static final int STATE_TRIES = 5;
    private static final Duration LONGEST_STATE_DELAY = Duration.ofSeconds(5);

    private final Shared shared;
    private final DriverHost host;
    private final Workspaces workspaces;
    private final NodePlaces places;
    private final Path runs;
    private final String name;
    private final Consumer<String> notices;
    private final Cancellation leaving = new Cancellation();
    private Instant nextComplaint = Instant.MIN;

    public NodeWorker(Shared shared, Runner runner, DriverHost host, Path runs, String name, Consumer<String> notices) {
        this.shared = shared;
        this.host = host;
        this.workspaces = new Workspaces(runner, runs);
        this.places = new NodePlaces(runner.capacity(), Duration.ofSeconds(1));
        this.runs = runs;
        this.name = name;
        this.notices = notices;
    }

    /** Ends the running attempts, which go on elsewhere and use no attempt. */
    public void handBack() {
        leaving.cancel();
    }

    @Override
    public Report runNode(Order order) {
        ActivityExecutionContext context = Activity.getExecutionContext();
        var patience = new Patience(new Cancellation(), this::complain);
        var refusal = new AtomicReference<ActivityCompletionException>();
        try (var _ = leaving.onCancel(patience.cancellation()::cancel);
                var _ = new Ticker(() -> heartbeat(context, patience, refusal))) {
            return Report.of(
                    order.ended() == null ? answerInFull(order, patience) : answer(order, order.ended(), patience));
        } catch (ApplicationFailure | RelayException failure) {
            if (refusal.get() instanceof ActivityCanceledException stopped) {
                throw stopped;
            }
            throw failure instanceof StoreException unusable ? named(unusable) : failure;
        }
    }

    private static void heartbeat(
            ActivityExecutionContext context, Patience patience, AtomicReference<ActivityCompletionException> refusal) {
        try {
            context.heartbeat(Objects.toString(patience.problem(), ""));
        } catch (ActivityWorkerShutdownException draining) {
            // The drain decides how long the attempt may go on.
        } catch (ActivityCompletionException unwanted) {
            refusal.compareAndSet(null, unwanted);
            patience.cancellation().cancel();
        }
    }

    /** Such an order may come from a workflow that takes any report for a success, so the node's retries happen here. */
    private Event answerInFull(Order order, Patience patience) {
        History history = History.EMPTY;
        while (true) {
            Event event = answer(order, history.triesOf(order.step()).number(), patience);
            if (!(event.result() instanceof AttemptResult.Failed(Failure failure))) {
                return event;
            }
            history = history.plus(event);
            Duration pause = failure.kind() == Failure.Kind.PERMANENT
                    ? null
                    : history.triesOf(order.step())
                            .pause(release(journal(order.run()).run())
                                    .relay()
                                    .flow()
                                    .step(order.node())
                                    .retry());
            if (pause == null) {
                throw ApplicationFailure.newNonRetryableFailure("its run says why", "NodeFailed");
            }
            Duration left = pause.minusMillis(System.currentTimeMillis() - event.at());
            if (left.isPositive() && !Pause.sleep(left, patience.cancellation())) {
                throw ApplicationFailure.newFailure("the worker is stopping", "HandedBack");
            }
        }
    }

    private Event answer(Order order, int ended, Patience patience) {
        ActivityInfo info = Activity.getExecutionContext().getInfo();
        StoreJournal journal = journal(order.run());
        try (var delivery = new Delivery(shared, journal, host, order, info, name, patience, runs)) {
            Event event = switch (new Steps(delivery).recall(new Task(order.step(), ended, order.closes()))) {
                case Steps.Known(Event known) -> known;
                case Steps.Due due -> attempt(journal, delivery, order, due);
            };
            if (event.result() instanceof AttemptResult.Asked) {
                new Passes(shared).setAside(journal, order.pass(), event.attempt());
            } else if (order.wakes()) {
                new Passes(shared).takeUp(journal, order.pass());
            }
            return event;
        }
    }

    private Event attempt(StoreJournal journal, Delivery delivery, Order order, Steps.Due due) {
        RunRecord run = journal.run();
        Releases.Opened release;
        try {
            release = release(run);
        } catch (StoreException away) {
            throw away;
        } catch (RelayException unusable) {
            return new Steps(delivery).take(due, () -> new AttemptResult.Failed(delivery.failureOf(unusable)));
        }
        boolean takesPlace = release.relay().doesWork(due.id().step());
        if (takesPlace) {
            takePlace(run.user());
        }
        try {
            StoredState.Turn state = release.relay().keepsState(due.id().step())
                    ? takeState(run, new StoredState.Holder(run.id(), order.pass(), due.id()))
                    : null;
            try {
                return new Steps(delivery).take(due, () -> delivery.perform(workspaces, release, due, state));
            } finally {
                if (state != null) {
                    state.giveUnchanged();
                }
            }
        } finally {
            if (takesPlace) {
                places.giveBack(run.user());
            }
        }
    }

    private void takePlace(String user) {
        Optional<Duration> later;
        try {
            later = places.take(user, host.tenants().standing().quotaOf(user).commands(), deliveries());
        } catch (InterruptedException stopping) {
            Thread.currentThread().interrupt();
            throw ApplicationFailure.newFailure("the worker is stopping", "HandedBack");
        }
        if (later.isPresent()) {
            throw putBack("the user is at their quota, or the worker's last places are kept for others", later.get());
        }
    }

    private StoredState.Turn takeState(RunRecord run, StoredState.Holder holder) {
        StoredState state = StoredState.of(shared, run.relayId(), run.user());
        Optional<StoredState.Turn> turn = state.take(run.user(), holder);
        for (int tries = 1;
                turn.isEmpty() && deliveries() == 1 && tries < STATE_TRIES && Pause.sleep(STATE_PAUSE, leaving);
                tries++) {
            turn = state.take(run.user(), holder);
        }
        // At random, or those that met once would meet again.
        long delay = Math.min(LONGEST_STATE_DELAY.toMillis(), 500L * deliveries());
        return turn.orElseThrow(() -> putBack(
                "another node has the state",
                Duration.ofMillis(ThreadLocalRandom.current().nextLong(delay / 2, delay))));
    }

    private static int deliveries() {
        return Activity.getExecutionContext().getInfo().getAttempt();
    }

    private static ApplicationFailure putBack(String why, Duration delay) {
        return ApplicationFailure.newBuilder()
                .setType("NoPlace")
                .setMessage(why)
                .setCategory(ApplicationErrorCategory.BENIGN)
                .setNextRetryDelay(delay)
                .build();
    }

    @Override
    public void endRun(Ending ending) {
        try {
            StoreJournal journal = journal(ending.run());
            // The service that started the run may have died before it could.
            if (!shared.runs().isListed(journal.run())
                    && journal.passEnd(ending.pass()).isEmpty()
                    && journal.isStored()) {
                shared.runs().enlist(journal.run());
            }
            StepId failed = ending.node() == null ? null : StepId.parse(ending.node());
            String error = failed == null
                    ? null
                    : journal.latestEnd(failed)
                            .map(End::failure)
                            .orElse(new Failure(
                                    Failure.Kind.PERMANENT, "Temporal gave up on it; see the workflow's history", 0))
                            .asErrorOf(failed);
            new Passes(shared).end(journal, ending.pass(), ending.status(), error);
        } catch (StoreException unusable) {
            throw named(unusable);
        }
    }

    private ApplicationFailure named(StoreException unusable) {
        complain(String.valueOf(unusable.getMessage()));
        return ApplicationFailure.newFailure(unusable.getMessage(), STORE_UNUSABLE);
    }

    private synchronized void complain(String problem) {
        if (Instant.now().isAfter(nextComplaint)) {
            nextComplaint = Instant.now().plus(COMPLAIN_EVERY);
            notices.accept("runs are waiting, because " + problem);
        }
    }

    private Releases.Opened release(RunRecord run) {
        return shared.releases()
                .find(run.relayId(), run.version())
                .map(shared.releases()::open)
                .orElseThrow(() -> new RelayException(
                        RelayException.Reason.INVALID,
                        "release %s is gone from the store; start a new run".formatted(run.version())));
    }

    private StoreJournal journal(String runId) {
        return shared.runs()
                .find(runId)
                .orElseThrow(() -> ApplicationFailure.newFailure(
                        "the store of worker %s has no run %s; give every worker and service the same --store"
                                .formatted(name, runId),
                        "UnknownRun"));
    }
}
