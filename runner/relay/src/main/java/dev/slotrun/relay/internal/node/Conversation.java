package dev.slotrun.relay.internal.node;

import static dev.slotrun.relay.Failure.Kind.FAILED;
import static dev.slotrun.relay.Failure.Kind.PERMANENT;
import static dev.slotrun.relay.Failure.Kind.REJECTED;

import dev.slotrun.Json;
import dev.slotrun.base.Budget;
import dev.slotrun.base.Tab;
import dev.slotrun.models.Chat;
import dev.slotrun.models.Model;
import dev.slotrun.models.Models;
import dev.slotrun.models.Reply;
import dev.slotrun.models.Tool;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.text.ValueText;
import dev.slotrun.relay.spi.Attempt;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** One attempt of an agent: its messages as successive turns, with the tool calls that the model makes in each. */
final class Conversation {
    private static final int MOST_TOOL_ROUNDS = 50;

    /** A text is held in the history, in the request that is made of it, and in that request's bytes. */
    private static final int BYTES_A_CHARACTER = 8;

    private static final Pattern FENCED = Pattern.compile("(?is)(`{3,9}+|~{3,9}+)[ \\t]*+(?:json\\b)?+(.*)\\1");

    private final Node.Agent agent;
    private final Models models;
    private final Model model;
    private final ToolCalls tools;
    private final AttemptLog log;
    private final Deadline deadline;
    private long characters;

    Conversation(Node.Agent agent, Models models, ToolCalls tools, AttemptLog log, Deadline deadline) {
        this.agent = agent;
        this.models = models;
        this.model = modelOf(agent, models);
        this.tools = tools;
        this.log = log;
        this.deadline = deadline;
    }

    /** The agent's own model or the default, if its provider's settings are in order. */
    static Model modelOf(Node.Agent agent, Models models) {
        Model model = agent.model() == null ? models.defaultModel() : agent.model();
        models.require(model.provider());
        return model;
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
        }
        List<Tool> offered = agent.tools().stream()
                .map(tool -> new Tool(
                        tool.name(), tool.description(), tool.parameters().source()))
                .toList();
        Chat chat = models.open(model, system, offered, new AgentCaller(deadline, log));
        String reply = "";
        for (String message : messages) {
            reply = turn(chat, message);
        }
        Json value = parse(reply.strip());
        SchemaCheck.requireFit(agent.policy(), Optional.of(value), REJECTED, deadline);
        return value;
    }

    private String turn(Chat chat, String message) throws IOException {
        log.line("[user] " + message);
        Reply reply = chat.say(message);
        for (int round = 0; ; round++) {
            count(reply.bytes());
            if (!reply.text().isBlank()) {
                log.line("[model] " + reply.text());
            }
            if (reply.calls().isEmpty()) {
                return reply.text();
            }
            if (round == MOST_TOOL_ROUNDS) {
                throw new AttemptFailed(
                        FAILED,
                        "the model still calls tools after %d rounds; tell it when to stop, or split the message"
                                .formatted(MOST_TOOL_ROUNDS));
            }
            List<Tool.Answer> answers = new ArrayList<>();
            for (Tool.Call call : reply.calls()) {
                answers.add(tools.answer(call));
                count(answers.getLast().text().length());
            }
            reply = chat.answer(answers);
        }
    }

    /** Every text passes here before it is kept. */
    private String counted(String text) {
        count(text.length());
        return text;
    }

    private void count(int more) {
        characters += more;
        if (characters > ValueText.LONGEST) {
            throw new AttemptFailed(
                    PERMANENT,
                    "the conversation is over the limit of %d characters; give the model a part of each large value"
                            .formatted(ValueText.LONGEST));
        }
        try {
            Tab.add((long) BYTES_A_CHARACTER * more);
        } catch (Budget.Exhausted full) {
            // It uses an attempt, since each one is paid for.
            throw new AttemptFailed(FAILED, "the conversation cannot grow: " + full.getMessage());
        }
    }

    /** One JSON value, bare or in one code fence, and nothing else. */
    static Json parse(String reply) {
        Matcher fenced = FENCED.matcher(reply);
        try {
            return Json.parse(fenced.matches() ? fenced.group(2) : reply);
        } catch (IllegalArgumentException error) {
            String reason = reply.contains("```") && !fenced.matches()
                    ? "it has text beside a code fence, or leaves one open"
                    : error.getMessage();
            throw new AttemptFailed(REJECTED, "final agent response must be valid JSON: " + reason);
        }
    }
}
