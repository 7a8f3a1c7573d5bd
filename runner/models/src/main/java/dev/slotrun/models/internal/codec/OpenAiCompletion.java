package dev.slotrun.models.internal.codec;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.slotrun.Json;
import dev.slotrun.models.Tokens;
import dev.slotrun.models.Tool;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A reply in Chat Completions, as its many servers really send it. */
final class OpenAiCompletion extends Completion {
    /** They say where a piece belongs, and are no part of the message. */
    private static final List<String> STREAM_ONLY = List.of("index", "channel");

    private final ObjectNode message = JsonNodeFactory.instance.objectNode();
    private final ArrayNode streamedCalls = message.arrayNode();
    private final Map<Integer, ObjectNode> callAt = new HashMap<>();
    private @Nullable ObjectNode lastCall;

    @Override
    public boolean whole(JsonNode body) {
        counted(body.path("usage"));
        JsonNode choice = body.path("choices").path(0);
        stopped(choice.path("finish_reason"));
        if (choice.path("message") instanceof ObjectNode given) {
            message.setAll(given);
            return true;
        }
        return false;
    }

    @Override
    public boolean event(JsonNode event) {
        counted(event.path("usage"));
        for (JsonNode choice : event.path("choices")) {
            if (choice.path("index").asInt() == 0) {
                counted(choice.path("usage"));
                stopped(choice.path("finish_reason"));
                if (choice.path("delta") instanceof ObjectNode delta) {
                    delta.path("tool_calls").forEach(this::addToCall);
                    pieces.merge(message, delta.remove(STREAM_ONLY).without("tool_calls"));
                }
            }
        }
        return true;
    }

    /** Gemini gives each call whole, with no index or all with the same, so a new name and id also start a call. */
    private void addToCall(JsonNode given) {
        if (!(given instanceof ObjectNode piece)) {
            return;
        }
        boolean indexed = piece.hasNonNull("index");
        ObjectNode call = indexed ? callAt.get(piece.path("index").asInt()) : lastCall;
        String id = textOf(piece.path("id"));
        boolean named = !textOf(piece.at("/function/name")).isEmpty();
        if (call == null || (named && isAnother(textOf(call.path("id")), id, indexed))) {
            call = pieces.addObject(streamedCalls);
        }
        callAt.put(piece.path("index").asInt(), call);
        lastCall = call;
        pieces.merge(call, piece.remove(STREAM_ONLY));
    }

    private static boolean isAnother(String knownId, String id, boolean indexed) {
        return (id.isEmpty() || knownId.isEmpty()) ? !indexed : !id.equals(knownId);
    }

    @Override
    Message message() {
        if (!streamedCalls.isEmpty()) {
            message.set("tool_calls", streamedCalls);
        }
        ObjectNode kept = Pieces.joined(message).put("role", "assistant");
        if (!textOf(kept.path("refusal")).isEmpty()) {
            throw declined(textOf(kept.path("refusal")));
        }
        kept.putIfAbsent("content", kept.nullNode());
        List<Tool.Call> calls = new ArrayList<>();
        for (JsonNode each : kept.path("tool_calls")) {
            if (each instanceof ObjectNode call) {
                calls.add(mended(call));
            }
        }
        if (calls.isEmpty()) {
            // OpenAI refuses an empty list.
            kept.remove("tool_calls");
        }
        return new Message(Json.of(kept), textOfContent(kept.path("content")), calls);
    }

    private Tool.Call mended(ObjectNode call) {
        ObjectNode function = call.path("function") instanceof ObjectNode given ? given : call.putObject("function");
        String arguments = argumentsOf(function.path("arguments"));
        function.put("arguments", asObject(arguments).isPresent() ? arguments : "{}");
        if (textOf(call.path("type")).isEmpty()) {
            call.put("type", "function");
        }
        return new Tool.Call(identify(call), textOf(function.path("name")), arguments);
    }

    @Override
    Tokens count(JsonNode usage) {
        long input = number(usage.path("prompt_tokens"));
        // Some servers count reasoning only in the total.
        long output = Math.max(number(usage.path("completion_tokens")), number(usage.path("total_tokens")) - input);
        return new Tokens(input, number(usage.at("/prompt_tokens_details/cached_tokens")), output);
    }
}
