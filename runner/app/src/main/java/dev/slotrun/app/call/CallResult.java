package dev.slotrun.app.call;

import dev.slotrun.Exit;
import dev.slotrun.Outcome;
import dev.slotrun.Raised;
import dev.slotrun.app.artifact.Replies;
import dev.slotrun.app.ops.Telemetry;
import dev.slotrun.artifacts.Attachment;
import dev.slotrun.base.JsonText;
import java.math.BigDecimal;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What came of a script that ran. */
public record CallResult(
        Outcome outcome,
        Map<String, byte[]> files,
        Map<String, String> leftOut,
        @Nullable Attachment artifacts) {
    private static final int LONGEST_LAST_WORDS = 1000;

    public Map<String, Object> toJson() {
        Map<String, Object> json = JsonText.object("exit_code", exitCode());
        outcome.output().ifPresent(value -> json.put("output", value));
        json.put("stdout", outcome.stdout().text());
        json.put("stderr", outcome.stderr().text());
        error().ifPresent(error -> json.put(
                "error",
                JsonText.object("type", error.type(), "message", error.message(), "traceback", error.traceback())));
        json.put("files", files);
        if (!leftOut.isEmpty()) {
            json.put("files_left_out", leftOut);
        }
        Replies.putAttachment(json, artifacts);
        json.put("base", Telemetry.baseOf(outcome));
        return json;
    }

    private int exitCode() {
        return switch (outcome.exit()) {
            case Exit.Code(int code) -> code;
            case Exit.LimitExceeded(Exit.Resource _, int code) -> code;
            case Exit.TimedOut _, Exit.Cancelled _ -> -1;
        };
    }

    private Optional<Raised> error() {
        if (outcome.succeeded()) {
            return Optional.empty();
        }
        return Optional.of(
                switch (outcome.exit()) {
                    case Exit.TimedOut timeout ->
                        own(
                                "Timeout",
                                "it timed out after %s s; %s"
                                        .formatted(
                                                BigDecimal.valueOf(
                                                                timeout.limit().toMillis(), 3)
                                                        .stripTrailingZeros()
                                                        .toPlainString(),
                                                outcome.advice()
                                                        .orElse(
                                                                "stderr shows where it stood. Raise timeout if it needs longer")));
                    case Exit.LimitExceeded limit ->
                        own(
                                "LimitExceeded",
                                outcome.outputError()
                                        .orElse("it reached its limit on %s; use less, or see `limits`"
                                                .formatted(
                                                        limit.resource().name().toLowerCase(Locale.ROOT))));
                    case Exit.Code exit
                    when exit.value() == 0 ->
                        own("OutputRefused", outcome.outputError().orElseThrow());
                    case Exit.Code exit ->
                        outcome.raised()
                                .or(() -> exit.signal().map(signal -> own("Signal", "it was ended by " + signal)))
                                .orElseGet(() ->
                                        own("SystemExit", lastWords().orElse("it exited with code " + exit.value())));
                    case Exit.Cancelled _ -> own("Cancelled", "it was stopped");
                });
    }

    private Raised own(String type, String message) {
        return new Raised(type, message, outcome.raised().map(Raised::traceback).orElse(""));
    }

    /** What {@code sys.exit("why")} prints. */
    private Optional<String> lastWords() {
        String log = outcome.stderr().text();
        return exitCode() != 1
                ? Optional.empty()
                : log.substring(Math.max(0, log.length() - LONGEST_LAST_WORDS))
                        .strip()
                        .lines()
                        .reduce((_, later) -> later);
    }
}
