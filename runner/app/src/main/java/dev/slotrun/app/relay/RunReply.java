package dev.slotrun.app.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.JsonText;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RunState;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.relay.Runs;
import dev.slotrun.relay.Value;
import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Sends a run with its values, which go from where they are stored to the caller in fixed memory. */
final class RunReply {
    /** A reply up to this size is sent in one piece, with its length. */
    private static final int SMALL_BYTES = 32 << 10;

    private final RunSummary summary;
    private final Map<String, Object> fields;
    private final List<Step> steps = new ArrayList<>();
    private final @Nullable Value result;

    private record Step(String id, Optional<Value> value) {}

    /** {@code more} are further fields of the reply. */
    RunReply(Runs runs, RunState run, Map<String, Object> more) {
        summary = run.summary();
        fields = RunJson.summary(summary);
        fields.putAll(more);
        for (RunState.NodeAttempt attempt : run.attempts()) {
            if (attempt.route() != null) {
                steps.add(new Step(
                        attempt.nodeId(),
                        attempt.branchRoute() == null ? runs.output(summary, attempt.nodeId()) : Optional.empty()));
            }
        }
        result = summary.status() != RunSummary.Status.COMPLETED
                ? null
                : steps.getLast()
                        .value()
                        .orElseThrow(() -> new HttpError(
                                500, "the result has been removed from %s; restore it".formatted(summary.folder())));
    }

    void send(Exchange exchange, int status) throws IOException {
        long bytes = steps.stream()
                .flatMap(step -> step.value().stream())
                .mapToLong(Value::size)
                .sum();
        if (bytes <= SMALL_BYTES) {
            var whole = new ByteArrayOutputStream(1024);
            try {
                writeTo(whole);
            } catch (IOException error) {
                throw RelayException.unreadable(summary.id(), error);
            }
            exchange.sendJson(status, whole.toByteArray());
            return;
        }
        // Not closed after a failure: that would end the reply as if it were whole.
        var out = new BufferedOutputStream(exchange.stream(status, "application/json"), SMALL_BYTES);
        writeTo(out);
        out.close();
    }

    private void writeTo(OutputStream out) throws IOException {
        writeUnclosed(fields, out);
        write(",\"steps\":[", out);
        for (int at = 0; at < steps.size(); at++) {
            write(at == 0 ? "" : ",", out);
            writeUnclosed(JsonText.object("step_id", steps.get(at).id()), out);
            write(",\"outputs\":{", out);
            Optional<Value> value = steps.get(at).value();
            if (value.isPresent()) {
                write("\"result.json\":", out);
                value.get().writeTo(out);
            }
            write("}}", out);
        }
        write("]", out);
        if (result != null) {
            write(",\"result\":", out);
            result.writeTo(out);
        }
        write("}", out);
    }

    private static void writeUnclosed(Map<String, Object> object, OutputStream out) throws IOException {
        byte[] json = JsonText.write(object);
        out.write(json, 0, json.length - 1);
    }

    private static void write(String text, OutputStream out) throws IOException {
        out.write(text.getBytes(UTF_8));
    }
}
