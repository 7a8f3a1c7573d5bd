package dev.slotrun.models.internal.codec;

import static dev.slotrun.base.JsonText.object;

import dev.slotrun.models.Model;
import dev.slotrun.models.Tool;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Chat Completions, which most servers speak. */
final class OpenAiCodec implements Codec {
    @Override
    public Map<String, Object> request(Model model, String system, List<Tool> tools, List<Object> history) {
        List<Object> messages = new ArrayList<>(history);
        if (!system.isBlank()) {
            messages.addFirst(object("role", "system", "content", system));
        }
        Map<String, Object> request = object("model", model.id(), "messages", messages, "stream", true);
        request.put("stream_options", object("include_usage", true));
        request.putAll(model.options());
        if (!tools.isEmpty()) {
            request.put("tools", tools.stream().map(OpenAiCodec::declaration).toList());
        }
        return request;
    }

    private static Map<String, Object> declaration(Tool tool) {
        var function = object("name", tool.name(), "description", tool.description(), "parameters", tool.parameters());
        return object("type", "function", "function", function);
    }

    @Override
    public List<Map<String, Object>> answers(List<Tool.Answer> answers) {
        return answers.stream()
                .map(answer ->
                        object("role", "tool", "tool_call_id", answer.call().id(), "content", answer.text()))
                .toList();
    }

    @Override
    public Completion completion() {
        return new OpenAiCompletion();
    }
}
