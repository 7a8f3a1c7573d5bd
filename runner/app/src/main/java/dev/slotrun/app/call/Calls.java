package dev.slotrun.app.call;

import dev.slotrun.Cancellation;
import dev.slotrun.Command;
import dev.slotrun.Exit;
import dev.slotrun.LogListener;
import dev.slotrun.Outcome;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import dev.slotrun.WorkFolder;
import dev.slotrun.app.artifact.Replies;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Attachment;
import dev.slotrun.base.Growth;
import dev.slotrun.base.IoErrors;
import dev.slotrun.http.HttpError;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Base64;
import java.util.Map;

/** Runs a script in a folder of its own, for {@code /api/run} and for MCP. Every refusal is an {@link HttpError}. */
public record Calls(Runner runner, ArtifactStore artifacts) {

    /** Reads a request, and may put files in its folder meanwhile. */
    @FunctionalInterface
    public interface Intake {
        CallRequest read(WorkFolder folder) throws IOException;
    }

    public CallResult run(String user, Intake intake, LogListener logs, Cancellation gone) {
        try (WorkFolder folder = runner.newWorkFolder(user)) {
            CallRequest request = intake.read(folder);
            for (Map.Entry<String, String> file : request.files().entrySet()) {
                try (OutputStream out = folder.create(file.getKey())) {
                    out.write(decode(file.getKey(), file.getValue()));
                }
            }
            Command.Builder command =
                    request.command().user(user).network(request.network()).workIn(folder);
            Attachment attached = request.artifacts().isEmpty()
                    ? null
                    : artifacts.of(user).attach(request.artifacts(), null, command);
            Outcome outcome = runner.run(command.build(), logs, gone);
            if (outcome.exit() instanceof Exit.Cancelled) {
                throw new HttpError(
                        503, "the script was ended before it finished: its caller left, or the server is stopping");
            }
            return new CallResult(outcome, folder.changed(), folder.leftOut(), attached);
        } catch (IllegalArgumentException malformed) {
            throw new HttpError(400, String.valueOf(malformed.getMessage()));
        } catch (ArtifactException refusal) {
            throw new HttpError(Replies.status(refusal), String.valueOf(refusal.getMessage()));
        } catch (RunnerException refusal) {
            throw new HttpError(status(refusal), String.valueOf(refusal.getMessage()));
        } catch (IOException failed) {
            throw new HttpError(
                    failed instanceof Growth.NoRoom ? 503 : 500, "cannot take the files: " + IoErrors.describe(failed));
        }
    }

    /** Line breaks are allowed, since the {@code base64} command writes them. */
    private static byte[] decode(String path, String base64) {
        try {
            return Base64.getDecoder().decode(base64.replace("\r", "").replace("\n", ""));
        } catch (IllegalArgumentException malformed) {
            throw new IllegalArgumentException(
                    "the content of the file '%.200s' is not Base64; encode it, also if it is text".formatted(path),
                    malformed);
        }
    }

    private static int status(RunnerException refusal) {
        return switch (refusal.reason()) {
            case INVALID, PACKAGES, WRITE_PATH, WORKING_DIRECTORY_OUTSIDE, WORKING_DIRECTORY_MISSING, SNAPSHOT -> 400;
            case NO_SLOT, GUARD_REQUIRED, ENGINE_FORBIDDEN -> 403;
            case QUEUE_FULL -> 429;
            case UNAVAILABLE, UNREACHABLE, START_FAILED, LOST -> 500;
            case OUTAGE, CLOSED -> 503;
        };
    }
}
