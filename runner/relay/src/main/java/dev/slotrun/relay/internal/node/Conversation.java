package dev.slotrun.relay.internal.node;

import static dev.slotrun.relay.Failure.Kind.FAILED;
import static dev.slotrun.relay.Failure.Kind.PERMANENT;
import static dev.slotrun.relay.Failure.Kind.REJECTED;

import dev.langchain4j.agent.tool.ToolExecutionRequest;
import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.data.message.ChatMessage;
import dev.langchain4j.data.message.SystemMessage;
import dev.langchain4j.data.message.ToolExecutionResultMessage;
import dev.langchain4j.data.message.UserMessage;
import dev.slotrun.Json;
import dev.slotrun.base.Budget;
import dev.slotrun.base.Tab;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.text.ValueText;
import dev.slotrun.relay.spi.Attempt;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** One attempt of an agent: its messages as successive turns, with the tool calls that the model makes in each. */
final class Conversation {
    private static final int MOST_TOOL_ROUNDS = 50;

    /** A text is held in the history, in the request that is made of it, and in that request's bytes. */
    private static final int BYTES_A_CHARACTER = 8;

    private final Node.Agent agent;
    private final ModelClient model;
    private final ToolCalls tools;
    private final AttemptLog log;
    private final Deadline deadline;
    private final List<ChatMessage> history = new ArrayList<>();
    private long characters;

    Conversation(Node.Agent agent, Models.Endpoint endpoint, ToolCalls tools, AttemptLog log, Deadline deadline) {
        this.agent = agent;
        this.model = new ModelClient(endpoint, agent.tools(), deadline, log);
        this.tools = tools;
        this.log = log;
        this.deadline = deadline;
    }

    /** The last reply, once it has passed its checks. Every prompt is rendered first, so a bad one costs no request. */
    Json hold(Attempt attempt) throws IOException {
        EarlierValues earlier = new EarlierValues(attempt);
        String system = counted(earlier.render(agent.systemPrompt()));
        List<String> messages = new ArrayList<>(agent.messages().stream()
                .map(earlier::render)
                .map(this::counted)
                .toList());
        if (messages.stream().anyMatch(String::isBlank)) {
            throw new AttemptFailed(
                    PERMANENT, "a message is blank once its references are filled in; add text around them");
        }
        Failure previous = attempt.previous();
        if (previous != null && previous.kind() == REJECTED) {
            messages.add(messages.removeLast() + "\n\nYour last answer to this was refused: " + previous.message()
                    + "\nAnswer again, with exactly one JSON value and nothing else.");
        }
        log.prompt(system, messages);
        if (!system.isBlank()) {
            log.line("[system] " + system);
            history.add(SystemMessage.from(system));
        }
        String reply = "";
        for (String message : messages) {
            reply = turn(message);
        }
        Json value = parse(reply.strip());
        SchemaCheck.requireFit(agent.policy(), Optional.of(value), REJECTED, deadline);
        return value;
    }

    private String turn(String message) throws IOException {
        log.line("[user] " + message);
        history.add(UserMessage.from(message));
        for (int round = 0; ; round++) {
            AiMessage reply = model.next(history);
            String text = counted(Objects.requireNonNullElse(reply.text(), ""));
            counted(Objects.requireNonNullElse(reply.thinking(), ""));
            if (!text.isBlank()) {
                log.line("[model] " + text);
            }
            if (!text.isBlank() || reply.hasToolExecutionRequests()) {
                // Providers refuse a history that holds an empty message.
                history.add(reply);
            }
            if (!reply.hasToolExecutionRequests()) {
                return text;
            }
            if (round == MOST_TOOL_ROUNDS) {
                throw new AttemptFailed(
                        FAILED,
                        "the model still calls tools after %d rounds; tell it when to stop, or split the message"
                                .formatted(MOST_TOOL_ROUNDS));
            }
            for (ToolExecutionRequest call : reply.toolExecutionRequests()) {
                ToolCalls.Answer answer =
                        tools.call(call.name(), counted(Objects.requireNonNullElse(call.arguments(), "")));
                history.add(ToolExecutionResultMessage.builder()
                        .id(call.id())
                        .toolName(call.name())
                        .text(counted(answer.text()))
                        .isError(answer.failed())
                        .build());
            }
        }
    }

    /** Every text passes here before it is kept. */
    private String counted(String text) {
        characters += text.length();
        if (characters > ValueText.LONGEST) {
            throw new AttemptFailed(
                    PERMANENT,
                    "the conversation is over the limit of %d characters; give the model a part of each large value"
                            .formatted(ValueText.LONGEST));
        }
        try {
            Tab.add((long) BYTES_A_CHARACTER * text.length());
        } catch (Budget.Exhausted full) {
            // It uses an attempt, since each one is paid for.
            throw new AttemptFailed(FAILED, "the conversation cannot grow: " + full.getMessage());
        }
        return text;
    }

    private static Json parse(String reply) {
        try {
            return Json.parse(reply);
        } catch (IllegalArgumentException error) {
            String reason = reply.startsWith("```") ? "it is wrapped in a code fence" : error.getMessage();
            throw new AttemptFailed(REJECTED, "final agent response must be valid JSON: " + reason);
        }
    }
}
