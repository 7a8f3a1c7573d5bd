package dev.slotrun.models.internal.codec;

import static dev.slotrun.base.JsonText.object;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.slotrun.Json;
import dev.slotrun.models.Model;
import dev.slotrun.models.Tool;
import java.util.List;
import java.util.Map;

/** Anthropic's Messages. */
final class AnthropicCodec implements Codec {
    /** The protocol requires a limit. */
    private static final int MAX_TOKENS = 8192;

    @Override
    public Map<String, Object> request(Model model, String system, List<Tool> tools, List<Object> history) {
        Map<String, Object> request =
                object("model", model.id(), "max_tokens", MAX_TOKENS, "messages", history, "stream", true);
        if (!system.isBlank()) {
            request.put("system", system);
        }
        request.putAll(model.options());
        if (request.remove("reasoning_effort") instanceof Json effort
                && model.options()
                                .getOrDefault("output_config", Json.parse("{}"))
                                .as(JsonNode.class)
                        instanceof ObjectNode config) {
            config.putIfAbsent("effort", effort.as(JsonNode.class));
            request.put("output_config", Json.of(config));
        }
        if (!tools.isEmpty()) {
            request.put("tools", tools.stream().map(AnthropicCodec::declaration).toList());
        }
        return request;
    }

    private static Map<String, Object> declaration(Tool tool) {
        return object("name", tool.name(), "description", tool.description(), "input_schema", tool.parameters());
    }

    @Override
    public List<Map<String, Object>> answers(List<Tool.Answer> answers) {
        return List.of(object(
                "role",
                "user",
                "content",
                answers.stream().map(AnthropicCodec::result).toList()));
    }

    private static Map<String, Object> result(Tool.Answer answer) {
        return object(
                "type", "tool_result",
                "tool_use_id", answer.call().id(),
                "content", answer.text(),
                "is_error", answer.failed());
    }

    @Override
    public Completion completion() {
        return new AnthropicCompletion();
    }
}
