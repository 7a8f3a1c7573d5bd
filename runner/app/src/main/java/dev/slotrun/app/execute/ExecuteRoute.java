package dev.slotrun.app.execute;

import dev.slotrun.Cancellation;
import dev.slotrun.Exit;
import dev.slotrun.Outcome;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Attachment;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Tab;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.Route;
import java.io.IOException;
import java.nio.file.Path;

/** {@code POST /api/execute}. */
public final class ExecuteRoute implements Route {
    private static final int MAX_BODY_BYTES = 4 << 20;
    private static final int CLIENT_CLOSED = 499;

    private final Runner runner;
    private final Path docs;
    private final ArtifactStore artifacts;
    private final boolean confinesUnguarded;

    public ExecuteRoute(Runner runner, Path docs, ArtifactStore artifacts, boolean confinesUnguarded) {
        this.runner = runner;
        this.docs = docs;
        this.artifacts = artifacts;
        this.confinesUnguarded = confinesUnguarded;
    }

    @Override
    public void answer(Exchange exchange) throws IOException {
        exchange.refuseAs((_, error) -> refusal(error).sendTo(exchange));
        byte[] body = exchange.body(MAX_BODY_BYTES, 0);
        Tab.add(JsonText.heapOnceRead(body));
        LiveOutput caller = new LiveOutput(exchange);
        ExecuteReply reply = reply(body, exchange, caller);
        caller.reply(reply.status(), reply.body());
    }

    private ExecuteReply reply(byte[] body, Exchange exchange, LiveOutput caller) {
        ExecuteRequest request;
        try {
            request = ExecuteRequest.from(ExecuteRequest.fieldsOf(body), docs, confinesUnguarded);
        } catch (IllegalArgumentException | HttpError | ArtifactException malformed) {
            return ExecuteReply.refusal(400, "Invalid request body", malformed.getMessage());
        }
        request.command().user(exchange.user());
        if (request.text().isBlank()) {
            return ExecuteReply.refusal(400, "Command is required", "command holds only whitespace");
        }
        try {
            Attachment attached = request.artifacts().isEmpty()
                    ? null
                    : artifacts.of(exchange.user()).attach(request.artifacts(), docs, request.command());
            Cancellation gone = caller.gone();
            caller.watch();
            Outcome outcome = runner.run(request.command().build(), caller, gone);
            ExecuteReply reply = ExecuteReply.of(outcome, request).with(attached);
            return outcome.exit() instanceof Exit.Cancelled && gone.isCancelled() ? afterDeparture(reply) : reply;
        } catch (ArtifactException refusal) {
            return ExecuteReply.of(refusal, request);
        } catch (RunnerException refusal) {
            return ExecuteReply.of(refusal, request);
        }
    }

    /** Only a client of HTTP/1.0 that has closed its sending side is still there to read this. */
    private static ExecuteReply afterDeparture(ExecuteReply cancelled) {
        return new ExecuteReply(
                CLIENT_CLOSED,
                "Client closed the connection",
                "the command was ended; keep the connection open until the reply, or use HTTP/1.1",
                cancelled.data(),
                cancelled.output());
    }

    private static ExecuteReply refusal(HttpError refused) {
        String message = switch (refused.status()) {
            case 413 -> "Request body too large";
            case 429 -> "Server is busy";
            default -> "Invalid request";
        };
        return ExecuteReply.refusal(refused.status(), message, refused.getMessage());
    }
}
