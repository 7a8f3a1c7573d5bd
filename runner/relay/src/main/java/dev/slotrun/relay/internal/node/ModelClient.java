package dev.slotrun.relay.internal.node;

import static dev.slotrun.relay.Failure.Kind.FAILED;
import static dev.slotrun.relay.Failure.Kind.PERMANENT;

import com.fasterxml.jackson.databind.JsonNode;
import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.data.message.ChatMessage;
import dev.langchain4j.model.anthropic.AnthropicChatModel;
import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.openai.OpenAiChatModel;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.plan.Provider;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Asks one model for its next message, and returns only a whole one. All that differs between providers is here. */
final class ModelClient {
    /** Anthropic requires a limit; OpenAI's default is the model's own. */
    private static final int ANTHROPIC_MAX_TOKENS = 8192;

    private final Provider provider;
    private final ProviderHttp http;
    private final ChatModel model;

    ModelClient(Models.Endpoint endpoint, List<Node.Tool> tools, Deadline deadline, AttemptLog log) {
        provider = endpoint.model.provider();
        http = new ProviderHttp(provider, endpoint.key, deadline, log);
        Map<String, Object> fields = new LinkedHashMap<>();
        endpoint.model.options().forEach((name, value) -> fields.put(name, value.as(Object.class)));
        if (!tools.isEmpty()) {
            // As plain fields, because the library's types for tools keep only a part of JSON Schema.
            fields.put("tools", tools.stream().map(this::declaration).toList());
        }
        model = provider == Provider.OPENAI ? openAi(endpoint, http, fields) : anthropic(endpoint, http, fields);
    }

    AiMessage next(List<ChatMessage> messages) {
        AiMessage reply;
        try {
            reply = model.chat(messages).aiMessage();
        } catch (RuntimeException error) {
            for (Throwable cause = error; cause != null; cause = cause.getCause()) {
                if (cause instanceof AttemptFailed failed) {
                    throw failed;
                }
            }
            requireWhole();
            throw unreadable(error.toString());
        }
        requireWhole();
        return reply;
    }

    /** Judged by the stop reason, never by the text: a number that was cut short is still valid JSON. */
    private void requireWhole() {
        JsonNode reply = http.lastReply();
        String refusal = reply.at("/choices/0/message/refusal").asText("");
        String stop = reply.at(provider == Provider.OPENAI ? "/choices/0/finish_reason" : "/stop_reason")
                .asText("");
        if (!refusal.isEmpty() || stop.equals("refusal") || stop.equals("content_filter")) {
            throw new AttemptFailed(
                    PERMANENT,
                    "the model declined to answer (%s); change the prompt"
                            .formatted(refusal.isEmpty() ? stop : refusal));
        }
        if (List.of("length", "max_tokens", "model_context_window_exceeded", "pause_turn")
                .contains(stop)) {
            throw new AttemptFailed(
                    Failure.Kind.REJECTED,
                    "the reply was cut off (%s); it must be shorter, or max_tokens in execution_llm.options higher"
                            .formatted(stop));
        }
    }

    private AttemptFailed unreadable(String cause) {
        String detail = http.lastReply().isMissingNode() ? "it is not JSON" : cause;
        return new AttemptFailed(
                FAILED,
                "cannot read the answer of %s (%s); check %s"
                        .formatted(provider.label(), detail, provider.urlVariable()));
    }

    private Map<String, Object> declaration(Node.Tool tool) {
        Map<String, Object> declaration = new LinkedHashMap<>();
        declaration.put("name", tool.name());
        declaration.put("description", tool.description());
        declaration.put(
                provider == Provider.OPENAI ? "parameters" : "input_schema",
                tool.parameters().source().as(Object.class));
        return provider == Provider.OPENAI ? Map.of("type", "function", "function", declaration) : declaration;
    }

    private static ChatModel openAi(Models.Endpoint endpoint, ProviderHttp http, Map<String, Object> fields) {
        return OpenAiChatModel.builder()
                .httpClientBuilder(http)
                .maxRetries(0)
                .baseUrl(endpoint.baseUrl)
                .apiKey(endpoint.key.isEmpty() ? null : endpoint.key)
                .modelName(endpoint.model.id())
                .customParameters(fields)
                .build();
    }

    private static ChatModel anthropic(Models.Endpoint endpoint, ProviderHttp http, Map<String, Object> fields) {
        int maxTokens = fields.remove("max_tokens") instanceof Number given ? given.intValue() : ANTHROPIC_MAX_TOKENS;
        Object effort = fields.remove("reasoning_effort");
        if (effort != null) {
            fields.putIfAbsent("output_config", Map.of("effort", effort));
        }
        return AnthropicChatModel.builder()
                .httpClientBuilder(http)
                .maxRetries(0)
                .baseUrl(endpoint.baseUrl)
                // The library insists on a key, where a server of one's own may need none.
                .apiKey(endpoint.key.isEmpty() ? "none" : endpoint.key)
                .modelName(endpoint.model.id())
                .maxTokens(maxTokens)
                // Thinking blocks must come back unchanged with the answers of tools.
                .returnThinking(true)
                .sendThinking(true)
                .customParameters(fields)
                .build();
    }
}
