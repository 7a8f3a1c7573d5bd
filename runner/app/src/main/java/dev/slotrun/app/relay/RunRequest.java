package dev.slotrun.app.relay;

import dev.slotrun.Cancellation;
import dev.slotrun.app.tenants.Callers;
import dev.slotrun.base.Budget;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.Query;
import dev.slotrun.relay.RelayService;
import dev.slotrun.relay.RunState;
import dev.slotrun.relay.RunState.NodeAttempt;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.relay.Runs;
import dev.slotrun.relay.engine.StepId;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What the routes of runs read from a request, apart from a body. */
record RunRequest(Exchange exchange) {
    private static final int LONGEST_WAIT_SECONDS = 3600;

    String relayId() {
        return exchange.pathParameter("id");
    }

    /** Nothing if the caller asks for every user's runs, as whoever holds the token may. */
    Optional<String> owner() {
        String user = exchange.user();
        return Callers.asksForAllUsers(exchange) ? Optional.empty() : Optional.of(user);
    }

    RunState run(RelayService service) {
        return service.find(relayId(), exchange.pathParameter("run"), owner().orElse(null))
                .orElseThrow(
                        () -> new HttpError(
                                404,
                                "there is no such run; check the Relay's id and X-User-ID, or it has been deleted or removed by retention"));
    }

    StepId step() {
        return StepId.parse(exchange.pathParameter("step"));
    }

    /** The attempts at the step that the path names, which may be an item. There is at least one. */
    List<NodeAttempt> attemptsAtStep(Runs runs, RunState state) {
        StepId step = step();
        List<NodeAttempt> attempts = state.attempts().stream()
                .filter(attempt -> attempt.id().node().equals(step.node()))
                .toList();
        if (step.isItem()) {
            boolean isOfALoop = attempts.stream()
                    .map(NodeAttempt::items)
                    .anyMatch(items -> items != null && step.item() < items.total());
            attempts = isOfALoop ? runs.items(state.summary(), step.node(), step.item(), step.item() + 1) : List.of();
        }
        if (attempts.isEmpty()) {
            throw new HttpError(404, "this run has not reached such a step");
        }
        return attempts;
    }

    RunSummary.@Nullable Status status() {
        List<RunSummary.Status> statuses = List.of(RunSummary.Status.values());
        List<String> labels = statuses.stream().map(RunSummary.Status::label).toList();
        String asked = exchange.query().text("status");
        if (!asked.isEmpty() && !labels.contains(asked)) {
            throw new HttpError(400, "status must be one of " + String.join(", ", labels));
        }
        return asked.isEmpty() ? null : statuses.get(labels.indexOf(asked));
    }

    Optional<Duration> waitTime() {
        return exchange.query("wait").map(text -> {
            if (!text.matches("[0-9]{1,9}(\\.[0-9]{1,9})?") || Double.parseDouble(text) > LONGEST_WAIT_SECONDS) {
                throw new HttpError(400, "wait must be 0 to %d seconds".formatted(LONGEST_WAIT_SECONDS));
            }
            return Duration.ofMillis((long) (Double.parseDouble(text) * 1000));
        });
    }

    /** Counts a caller who asks to wait against the memory of all callers. One too many is refused. */
    Budget.Hold holdWhileWaiting() {
        return Budget.HEAP.reserve(
                exchange.user(), waitTime().isPresent() ? RelayService.WAITER_BYTES : 0, Duration.ZERO);
    }

    long number(String name, long least, long most, long ifAbsent) {
        return exchange.query(name)
                .map(text -> Query.number(name, text, least, most))
                .orElse(ifAbsent);
    }

    /** Waits for the run to end or to ask, unless the caller leaves or the service closes. Neither stops the run. */
    RunState awaitEnd(Runs runs, RunState run, Duration limit, Cancellation closed) {
        if (run.summary().status().isAtRest() || limit.isZero()) {
            return run;
        }
        Cancellation gone = new Cancellation();
        exchange.onDisconnect(gone::cancel);
        try (var _ = closed.onCancel(gone::cancel)) {
            return runs.awaitEnd(run.summary(), limit, gone);
        }
    }
}
