package dev.slotrun.app.execute;

import dev.slotrun.LogListener;
import dev.slotrun.Outcome;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import dev.slotrun.app.http.Exchange;
import dev.slotrun.app.http.HttpError;
import dev.slotrun.app.http.Route;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Attachment;
import java.io.IOException;
import java.nio.file.Path;

/** {@code POST /api/execute}. */
public final class ExecuteRoute implements Route {
    private static final int MAX_BODY_BYTES = 4 << 20;

    private final Runner runner;
    private final Path docs;
    private final ArtifactStore artifacts;

    public ExecuteRoute(Runner runner, Path docs, ArtifactStore artifacts) {
        this.runner = runner;
        this.docs = docs;
        this.artifacts = artifacts;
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
        } catch (IllegalArgumentException | ArtifactException malformed) {
            return ExecuteReply.refusal(400, "Invalid request body", malformed.getMessage());
        } catch (HttpError refused) {
            String message = refused.status() == 413 ? "Request body too large" : "Invalid request";
            return ExecuteReply.refusal(refused.status(), message, refused.getMessage());
        }
        if (request.text().isBlank()) {
            return ExecuteReply.refusal(400, "Command is required", "command holds only whitespace");
        }
        try {
            Attachment attached = request.artifacts().isEmpty()
                    ? null
                    : artifacts.of(exchange.user()).attach(request.artifacts(), docs, request.command());
            Outcome outcome = runner.run(request.command().build(), LogListener.NONE, exchange.onDisconnect());
            return ExecuteReply.of(outcome, request).with(attached);
        } catch (ArtifactException refusal) {
            return ExecuteReply.of(refusal, request);
        } catch (RunnerException refusal) {
            return ExecuteReply.of(refusal, request);
        }
    }
}
