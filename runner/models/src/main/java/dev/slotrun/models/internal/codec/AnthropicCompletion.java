package dev.slotrun.models.internal.codec;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.slotrun.Json;
import dev.slotrun.models.Tokens;
import dev.slotrun.models.Tool;
import dev.slotrun.models.internal.transport.Setback;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A reply in Anthropic's Messages. Its blocks keep their order and their signatures. */
final class AnthropicCompletion extends Completion {
    private static final String STREAMED_INPUT = "partial_json";

    private final ObjectNode message = JsonNodeFactory.instance.objectNode().put("role", "assistant");
    private final ArrayNode blocks = message.putArray("content");
    private final Map<Integer, ObjectNode> blockAt = new HashMap<>();

    @Override
    public boolean whole(JsonNode body) {
        counted(body.path("usage"));
        stopped(body.path("stop_reason"));
        body.path("content").forEach(block -> pieces.addObject(blocks, block));
        return body.path("content").isArray();
    }

    @Override
    public boolean event(JsonNode event) {
        String type = textOf(event.path("type"));
        switch (type) {
            case "message_start" -> whole(event.path("message"));
            case "content_block_start" ->
                blockAt.put(event.path("index").asInt(), pieces.addObject(blocks, event.path("content_block")));
            case "content_block_delta" -> addTo(event.path("index").asInt(), event.path("delta"));
            case "message_delta" -> {
                counted(event.path("usage"));
                stopped(event.at("/delta/stop_reason"));
            }
            default -> {
                // Pings, and the kinds of event that the protocol may add at any time.
            }
        }
        return !type.equals("message_stop");
    }

    private void addTo(int index, JsonNode delta) {
        ObjectNode block = blockAt.get(index);
        if (block == null || !(delta instanceof ObjectNode piece)) {
            throw Setback.broken("the stream holds a piece of a block that it never began");
        }
        if (piece.has("citation")) {
            pieces.merge(block, "citations", block.arrayNode().add(piece.path("citation")));
        } else {
            pieces.merge(block, piece.without("type"));
        }
    }

    @Override
    Message message() {
        ObjectNode kept = Pieces.joined(message);
        ArrayNode content = kept.withArrayProperty("content");
        String text = textOfContent(content);
        // Anthropic sends empty text blocks, and refuses them in a history.
        content.removeIf(block -> textOf(block.path("type")).equals("text")
                && textOf(block.path("text")).isBlank());
        List<Tool.Call> calls = new ArrayList<>();
        for (JsonNode each : content) {
            ObjectNode block = (ObjectNode) each;
            boolean isCall = textOf(block.path("type")).equals("tool_use");
            if (isCall || block.has(STREAMED_INPUT)) {
                String arguments = mendInput(block);
                if (isCall) {
                    calls.add(new Tool.Call(identify(block), textOf(block.path("name")), arguments));
                }
            }
        }
        return new Message(Json.of(kept), text, calls);
    }

    /** Returns the arguments as they were given. */
    private static String mendInput(ObjectNode block) {
        String streamed = textOf(block.path(STREAMED_INPUT));
        String arguments = streamed.isEmpty() ? argumentsOf(block.path("input")) : streamed;
        block.remove(STREAMED_INPUT);
        block.set(
                "input",
                asObject(arguments).map(json -> json.as(ObjectNode.class)).orElseGet(block::objectNode));
        return arguments;
    }

    @Override
    Tokens count(JsonNode usage) {
        long cached = number(usage.path("cache_read_input_tokens"));
        long fresh = number(usage.path("input_tokens")) + number(usage.path("cache_creation_input_tokens"));
        return new Tokens(fresh + cached, cached, number(usage.path("output_tokens")));
    }
}
