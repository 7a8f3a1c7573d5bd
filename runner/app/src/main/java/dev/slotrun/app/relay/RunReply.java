package dev.slotrun.app.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.JsonText;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RelayService;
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
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Sends a run with its values, which go from where they are stored to the caller in fixed memory. */
final class RunReply {
    /** A reply up to this size is sent in one piece, with its length. */
    private static final int SMALL_BYTES = 32 << 10;

    private final RunSummary summary;
    private final Map<String, Object> fields;
    private final List<Step> steps = new ArrayList<>();
    private final @Nullable Value result;

    private record Step(Map<String, Object> fields, Optional<Value> value) {}

    /** {@code more} are further fields of the reply. */
    RunReply(RelayService service, RunState run, Map<String, Object> more) {
        Runs runs = service.runs();
        summary = run.summary();
        fields = RunJson.summary(summary);
        fields.putAll(more);
        RunJson.putUsage(fields, run.attempts());
        RunJson.putDetails(fields, service, run);
        var byNode = run.attempts().stream().collect(Collectors.groupingBy(RunState.NodeAttempt::step));
        for (RunState.NodeAttempt attempt : run.attempts()) {
            if (attempt.route() != null) {
                Map<String, Object> step =
                        JsonText.object("step_id", attempt.id().node());
                RunJson.putUsage(step, byNode.getOrDefault(attempt.step(), List.of()));
                steps.add(new Step(
                        step, attempt.branchRoute() == null ? runs.output(summary, attempt.step()) : Optional.empty()));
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

    void writeTo(OutputStream out) throws IOException {
        writeUnclosed(fields, out);
        write(",\"steps\":[", out);
        for (int at = 0; at < steps.size(); at++) {
            write(at == 0 ? "" : ",", out);
            writeUnclosed(steps.get(at).fields(), out);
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
