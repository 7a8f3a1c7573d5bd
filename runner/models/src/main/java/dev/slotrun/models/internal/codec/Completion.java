package dev.slotrun.models.internal.codec;

import static dev.slotrun.models.ModelException.Kind.FAILED;
import static dev.slotrun.models.ModelException.Kind.PERMANENT;
import static dev.slotrun.models.ModelException.Kind.REJECTED;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.slotrun.Json;
import dev.slotrun.models.ModelException;
import dev.slotrun.models.Tokens;
import dev.slotrun.models.internal.transport.Receiver;
import dev.slotrun.models.internal.transport.Setback;
import java.util.HashSet;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** One reply as it arrives, whole or in pieces. Only {@link #tokens} may be called while it does. */
public abstract class Completion implements Receiver {
    private static final Set<String> FINISHED =
            Set.of("stop", "tool_calls", "end_turn", "tool_use", "stop_sequence", "eos", "eos_token");

    final Pieces pieces = new Pieces();
    private final Set<String> callIds = new HashSet<>();
    private final ObjectNode usage = JsonNodeFactory.instance.objectNode();
    private volatile @Nullable Tokens tokens;
    private String stop = "";

    /** As counted so far, if the server counts. */
    public Optional<Tokens> tokens() {
        return Optional.ofNullable(tokens);
    }

    /** Judged by the stop reason, never by the text: a number that was cut short is still valid JSON. */
    public Message finished() {
        if (isFinished()) {
            return message();
        }
        throw switch (stop.toLowerCase(Locale.ROOT)) {
            case "length", "max_tokens", "model_length", "model_context_window_exceeded", "pause_turn" ->
                new ModelException(
                        REJECTED,
                        "the reply was cut off (%s); it must be shorter, or max_tokens in execution_llm.options higher"
                                .formatted(stop));
            case "schema_enforcement_failed" ->
                new ModelException(REJECTED, "the reply did not keep to its schema (%s)".formatted(stop));
            case "refusal", "content_filter" -> declined(stop);
            case "" -> Setback.broken("the reply ended with no finish reason, so it may not be whole");
            case "error", "abort", "insufficient_system_resource" ->
                Setback.broken("the provider broke off the reply (%s)".formatted(stop));
            default ->
                new ModelException(
                        FAILED, "the reply ended in '%s', which is not known to mean that it is whole".formatted(stop));
        };
    }

    private boolean isFinished() {
        return FINISHED.contains(stop.toLowerCase(Locale.ROOT));
    }

    abstract Message message();

    abstract Tokens count(JsonNode usage);

    /** Counts are running totals, and a later event may give only some. */
    void counted(JsonNode more) {
        for (var field : more.properties()) {
            if (!field.getValue().isNull()) {
                pieces.set(usage, field.getKey(), field.getValue());
            }
        }
        if (!usage.isEmpty()) {
            tokens = count(usage);
        }
    }

    void stopped(JsonNode reason) {
        // Any failure stands. Gateways put a "stop" of their own on every piece, or after a reply that was cut off.
        if (!textOf(reason).isEmpty() && (stop.isEmpty() || isFinished())) {
            stop = textOf(reason);
        }
    }

    /** The call's id. It gets one if it has none, or has that of another call in this reply. */
    String identify(ObjectNode call) {
        String id = textOf(call.path("id"));
        while (id.isBlank() || !callIds.add(id)) {
            // Mistral's models take only nine letters or digits.
            id = "c%08x".formatted(ThreadLocalRandom.current().nextInt());
        }
        call.put("id", id);
        return id;
    }

    /** Servers send arguments as JSON, or as a text that holds it. */
    static String argumentsOf(JsonNode given) {
        return given.isContainerNode() ? given.toString() : textOf(given);
    }

    /** Servers read the arguments in a history, and refuse all of it for any that are not an object. */
    static Optional<Json> asObject(String arguments) {
        try {
            return Optional.of(Json.parse(arguments))
                    .filter(json -> json.asBuffer().get(0) == '{');
        } catch (IllegalArgumentException notJson) {
            return Optional.empty();
        }
    }

    /** Of a text, or of the text parts of a list. */
    static String textOfContent(JsonNode content) {
        if (!content.isArray()) {
            return textOf(content);
        }
        var text = new StringBuilder();
        for (JsonNode part : content) {
            if (textOf(part.path("type")).equals("text")) {
                text.append(textOf(part.path("text")));
            }
        }
        return text.toString();
    }

    static String textOf(JsonNode value) {
        return value.asText("");
    }

    /** Bounded, so that no sum of counts overflows. */
    static long number(JsonNode count) {
        return Math.clamp(count.asLong(), 0, Integer.MAX_VALUE);
    }

    static ModelException declined(String why) {
        return new ModelException(PERMANENT, "the model declined to answer (%s); change the prompt".formatted(why));
    }
}
