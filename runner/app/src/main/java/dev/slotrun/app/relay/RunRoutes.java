package dev.slotrun.app.relay;

import dev.slotrun.Cancellation;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Tab;
import dev.slotrun.http.Exchange;
import dev.slotrun.relay.RelayService;
import dev.slotrun.relay.RunState;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.relay.Runs;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;

/** What a product calls: trigger, poll, list, stop and resume. */
final class RunRoutes {
    private static final int LARGEST_BODY = 32 << 20;
    private static final Duration STOP_PATIENCE = Duration.ofSeconds(10);

    private final RelayService service;
    private final Runs runs;
    private final Cancellation closed;

    RunRoutes(RelayService service, Cancellation closed) {
        this.service = service;
        this.runs = service.runs();
        this.closed = closed;
    }

    void trigger(Exchange exchange) throws IOException {
        var request = new RunRequest(exchange);
        Optional<Duration> wait = request.waitTime();
        try (var _ = request.holdWhileWaiting()) {
            // A caller who goes on to wait no longer holds the body.
            Runs.Accepted accepted = Tab.briefly(() -> service.trigger(
                    request.relayId(), exchange.user(), exchange.body(LARGEST_BODY, RelayService.TRIGGER_COPIES)));
            RunSummary run = accepted.run();
            int status = accepted.duplicate() ? 200 : 202;
            Map<String, Object> more = JsonText.object("duplicate", accepted.duplicate(), "poll_url", RunJson.url(run));
            if (wait.isEmpty()) {
                Map<String, Object> reply = RunJson.summary(run);
                reply.putAll(more);
                exchange.sendJson(status, JsonText.write(reply));
                return;
            }
            RunState known = accepted.duplicate()
                    ? service.find(run.relayId(), run.id(), run.user()).orElse(new RunState(run, List.of()))
                    : new RunState(run, List.of());
            new RunReply(runs, request.awaitEnd(runs, known, wait.get(), closed), more).send(exchange, status);
        }
    }

    void get(Exchange exchange) throws IOException {
        answer(new RunRequest(exchange), 200, Duration.ZERO, run -> run);
    }

    void stop(Exchange exchange) throws IOException {
        answer(new RunRequest(exchange), 200, STOP_PATIENCE, run -> {
            runs.stop(run.summary());
            return run;
        });
    }

    void resume(Exchange exchange) throws IOException {
        var request = new RunRequest(exchange);
        answer(request, 202, Duration.ZERO, run -> {
            service.resume(run.summary());
            return request.run(service);
        });
    }

    void list(Exchange exchange) throws IOException {
        var request = new RunRequest(exchange);
        Runs.Page page = service.list(new Runs.Query(
                request.relayId(),
                request.owner().orElse(null),
                exchange.query("cursor").orElse(null),
                (int) request.number("limit", 1, 200, 50)));
        Map<String, Object> reply = JsonText.object(
                "runs", page.runs().stream().map(RunJson::summary).toList());
        RunJson.putIfSet(reply, "next_cursor", page.next());
        exchange.sendJson(200, JsonText.write(reply));
    }

    private void answer(RunRequest request, int status, Duration usualWait, UnaryOperator<RunState> action)
            throws IOException {
        Duration wait = request.waitTime().orElse(usualWait);
        // A body means nothing here, but left unread it would look like the next request.
        request.exchange().body(1 << 16, 0);
        try (var _ = request.holdWhileWaiting()) {
            RunState run = request.awaitEnd(runs, action.apply(request.run(service)), wait, closed);
            new RunReply(runs, run, Map.of()).send(request.exchange(), status);
        }
    }
}
