package dev.slotrun.app.execute;

import dev.slotrun.LogListener;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import dev.slotrun.app.http.Exchange;
import dev.slotrun.app.http.HttpError;
import dev.slotrun.app.http.Route;
import java.io.IOException;
import java.nio.file.Path;

/** {@code POST /api/execute}. */
public final class ExecuteRoute implements Route {
    private static final int MAX_BODY_BYTES = 4 << 20;

    private final Runner runner;
    private final Path docs;

    public ExecuteRoute(Runner runner, Path docs) {
        this.runner = runner;
        this.docs = docs;
    }

    @Override
    public void answer(Exchange exchange) throws IOException {
        reply(exchange).sendTo(exchange);
    }

    private ExecuteReply reply(Exchange exchange) throws IOException {
        ExecuteRequest request;
        try {
            request = ExecuteRequest.from(ExecuteRequest.fieldsOf(exchange.body(MAX_BODY_BYTES)), docs);
            request.command().user(exchange.user());
        } catch (IllegalArgumentException malformed) {
            return ExecuteReply.refusal(400, "Invalid request body", malformed.getMessage());
        } catch (HttpError refused) {
            String message = refused.status() == 413 ? "Request body too large" : "Invalid request";
            return ExecuteReply.refusal(refused.status(), message, refused.getMessage());
        }
        if (request.text().isBlank()) {
            return ExecuteReply.refusal(400, "Command is required", "command holds only whitespace");
        }
        try {
            return ExecuteReply.of(
                    runner.run(request.command().build(), LogListener.NONE, exchange.onDisconnect()), request);
        } catch (RunnerException refusal) {
            return ExecuteReply.of(refusal, request);
        }
    }
}
