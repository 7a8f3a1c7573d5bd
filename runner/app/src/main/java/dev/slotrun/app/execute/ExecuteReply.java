package dev.slotrun.app.execute;

import dev.slotrun.Exit;
import dev.slotrun.Json;
import dev.slotrun.Outcome;
import dev.slotrun.Outcome.Phase;
import dev.slotrun.RunnerException;
import dev.slotrun.app.artifact.Replies;
import dev.slotrun.app.ops.Telemetry;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.Attachment;
import dev.slotrun.base.JsonText;
import dev.slotrun.http.Exchange;
import java.io.IOException;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A reply of {@code POST /api/execute}. Its client takes any status but 200 and 408 to mean that nothing ran. */
record ExecuteReply(
        int status,
        String message,
        String error,
        Map<String, Object> data,
        @Nullable Json output) {
    static ExecuteReply refusal(int status, String message, @Nullable String error) {
        return new ExecuteReply(status, message, Objects.toString(error, ""), Map.of(), null);
    }

    static ExecuteReply of(RunnerException refusal, ExecuteRequest request) {
        String error = Objects.toString(refusal.getMessage());
        return switch (refusal.reason()) {
            case INVALID -> refusal(400, "Invalid request body", error);
            case WORKING_DIRECTORY_OUTSIDE -> refusal(400, "Invalid working directory", error);
            case WORKING_DIRECTORY_MISSING -> refusal(400, "Working directory does not exist", error);
            case WRITE_PATH -> refusal(400, "Invalid folder guard write path", error);
            case NO_SLOT -> refusal(403, "No account slot for this user", error);
            case GUARD_REQUIRED ->
                refusal(403, "Commands without a folder guard are not available on this server", error);
            case ENGINE_FORBIDDEN -> refusal(403, "The graalpy engine is not enabled on this server", error);
            case PACKAGES -> refusal(400, "Failed to install packages", error);
            case SNAPSHOT -> refusal(400, "Failed to prepare read-only workflow database snapshot", error);
            case QUEUE_FULL -> refusal(429, "Too many queued commands", error);
            case UNAVAILABLE, UNREACHABLE ->
                refusal(500, "Failed to setup isolated execution", "SANDBOX_UNAVAILABLE: " + error);
            case START_FAILED ->
                new ExecuteReply(500, "Failed to start command", error, data(request, "", "", -1, 0), null);
            case LOST -> new ExecuteReply(500, "Command was lost", error, data(request, "", "", -1, 0), null);
            case OUTAGE -> refusal(503, "Temporarily unavailable", error);
            case CLOSED -> refusal(503, "Server is shutting down", error);
        };
    }

    static ExecuteReply of(ArtifactException refusal, ExecuteRequest request) {
        String error = Objects.toString(refusal.getMessage());
        return switch (refusal.reason()) {
            case NOT_FOUND -> refusal(404, "Artifact not found", error);
            case NO_ROOM -> of(new RunnerException(RunnerException.Reason.OUTAGE, error), request);
            case DAMAGED, IO -> of(new RunnerException(RunnerException.Reason.START_FAILED, error), request);
            default -> refusal(400, "Invalid request body", error);
        };
    }

    static ExecuteReply of(Outcome outcome, ExecuteRequest request) {
        int seconds = request.timeoutSeconds();
        return switch (outcome.exit()) {
            case Exit.Code(int code) -> ran(200, "Command executed successfully", "", outcome, request, code, "");
            case Exit.LimitExceeded(Exit.Resource resource, int code) -> {
                ExecuteReply reply = ran(200, "Command executed successfully", "", outcome, request, code, "");
                reply.data().put("limit_exceeded", resource.name().toLowerCase(Locale.ROOT));
                yield reply;
            }
            case Exit.TimedOut _ ->
                ran(
                        408,
                        "Command execution timed out",
                        "Command exceeded timeout of " + seconds + " seconds",
                        outcome,
                        request,
                        -1,
                        "TIMEOUT: Command killed after " + seconds + " seconds\n");
            case Exit.Cancelled _ ->
                ran(
                        503,
                        "Server is shutting down",
                        "the command was ended before it finished",
                        outcome,
                        request,
                        -1,
                        "");
        };
    }

    ExecuteReply with(@Nullable Attachment artifacts) {
        Replies.putAttachment(data, artifacts);
        return this;
    }

    Map<String, Object> body() {
        Map<String, Object> body = JsonText.object("success", status == 200, "message", message);
        if (!error.isEmpty()) {
            body.put("error", error);
        }
        if (output != null) {
            data.put("output", output);
        }
        if (!data.isEmpty()) {
            body.put("data", data);
        }
        return body;
    }

    void sendTo(Exchange exchange) throws IOException {
        if (status == 429) {
            exchange.setHeader("Retry-After", "1");
        }
        exchange.sendJson(status, body());
    }

    private static ExecuteReply ran(
            int status,
            String message,
            String error,
            Outcome outcome,
            ExecuteRequest request,
            int code,
            String notice) {
        long nanos = Arrays.stream(Phase.values())
                .filter(phase -> phase != Phase.QUEUE)
                .mapToLong(phase -> outcome.time(phase).toNanos())
                .sum();
        Map<String, Object> data =
                data(request, outcome.stdout().text(), notice + outcome.stderr().text(), code, nanos / 1_000_000);
        data.put("engine", outcome.engine());
        data.put("base", Telemetry.baseOf(outcome));
        outcome.outputError().ifPresent(reason -> data.put("output_error", reason));
        if (!request.ignoredEnv().isEmpty()) {
            data.put("ignored_env", request.ignoredEnv());
        }
        if (!outcome.unenforcedBlocks().isEmpty()) {
            data.put("unenforced_blocks", outcome.unenforcedBlocks());
        }
        outcome.logFile().ifPresent(log -> {
            data.put("log_file", request.nameOf(log));
            data.put("log_complete", log.error().isEmpty());
            log.error().ifPresent(reason -> data.put("log_error", reason));
        });
        if (outcome.stdout().cut()) {
            data.put("stdout_total_bytes", outcome.stdout().totalBytes());
        }
        if (outcome.stderr().cut()) {
            data.put("stderr_total_bytes", outcome.stderr().totalBytes());
        }
        return new ExecuteReply(status, message, error, data, outcome.output().orElse(null));
    }

    private static Map<String, Object> data(
            ExecuteRequest request, String stdout, String stderr, int code, long millis) {
        return JsonText.object(
                "stdout", stdout,
                "stderr", stderr,
                "exit_code", code,
                "execution_time_ms", millis,
                "command", request.text());
    }
}
