package dev.slotrun.relay.internal.node;

import static dev.slotrun.relay.Failure.Kind.FAILED;
import static dev.slotrun.relay.Failure.Kind.PERMANENT;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.slotrun.Command;
import dev.slotrun.Json;
import dev.slotrun.base.Tab;
import dev.slotrun.models.Tool;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.text.ValueText;
import dev.slotrun.relay.spi.Attempt;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** Runs the scripts that a model calls during one attempt. What goes wrong with a call is the model's to hear. */
final class ToolCalls {
    private static final String ANSWER_FILE = "route_result.json";
    private static final int LONGEST_ANSWER = ValueText.LONGEST;

    /** They reach the script in one variable, and this is the kernel's limit on that. */
    private static final int LONGEST_ARGUMENTS = 128 << 10;

    private static final Duration QUEUE_PAUSE = Duration.ofMillis(250);

    private final Attempt attempt;
    private final Node.Agent agent;
    private final Scripts scripts;
    private final Secrets secrets;
    private final AttemptLog log;
    private final Deadline deadline;
    private int runs;

    ToolCalls(Attempt attempt, Node.Agent agent, Scripts scripts, Secrets secrets, AttemptLog log, Deadline deadline) {
        this.attempt = attempt;
        this.agent = agent;
        this.scripts = scripts;
        this.secrets = secrets;
        this.log = log;
        this.deadline = deadline;
    }

    Tool.Answer answer(Tool.Call call) throws IOException {
        String name = call.name();
        String arguments = call.arguments();
        log.line("[call %s] %s".formatted(name, arguments));
        Tool.Answer answer;
        try {
            Node.Tool tool = find(name);
            Json parameters = parameters(tool, arguments);
            answer = new Tool.Answer(
                    call, Tab.briefly(() -> runWithRetries(tool, parameters).toString()), false);
        } catch (AttemptFailed failed) {
            if (failed.kind != FAILED && failed.kind != PERMANENT) {
                throw failed;
            }
            answer = new Tool.Answer(call, "Error: " + secrets.maskError(failed.reason()), true);
        }
        log.line("[answer %s] %s".formatted(name, answer.text()));
        return answer;
    }

    private Node.Tool find(String name) {
        List<String> names = agent.tools().stream().map(Node.Tool::name).toList();
        if (!names.contains(name)) {
            throw new AttemptFailed(PERMANENT, "there is no tool '%s'; the tools are %s".formatted(name, names));
        }
        return agent.tools().get(names.indexOf(name));
    }

    /** The model's arguments with the defaults added, if they fit the tool's schema. */
    private Json parameters(Node.Tool tool, String arguments) {
        if (arguments.length() > LONGEST_ARGUMENTS) {
            throw new AttemptFailed(PERMANENT, "the arguments are over the limit of 128 KiB; send less");
        }
        JsonNode given;
        try {
            given = Json.parse(arguments.isBlank() ? "{}" : arguments).as(JsonNode.class);
        } catch (IllegalArgumentException error) {
            throw new AttemptFailed(PERMANENT, "the arguments are not JSON: " + error.getMessage());
        }
        JsonNode schema = tool.parameters().source().as(JsonNode.class);
        if (given instanceof ObjectNode object) {
            for (var property : schema.path("properties").properties()) {
                if (property.getValue().has("default")) {
                    object.putIfAbsent(property.getKey(), property.getValue().get("default"));
                }
            }
        }
        Json parameters = Json.of(WholeNumbers.in(given, schema));
        Optional<String> wrong = SchemaCheck.violations(tool.parameters(), parameters, deadline);
        if (wrong.isPresent()) {
            throw new AttemptFailed(PERMANENT, "the arguments do not fit the tool: " + wrong.get());
        }
        return parameters;
    }

    private Json runWithRetries(Node.Tool tool, Json parameters) throws IOException {
        Node.Policy policy = tool.script().policy();
        for (int tries = 1; ; tries++) {
            try {
                return runWhenAdmitted(tool.script(), parameters);
            } catch (AttemptFailed failed) {
                if (failed.kind != FAILED || tries >= policy.retry().maxAttempts()) {
                    throw failed;
                }
                deadline.sleep(policy.retry().waitAfter(tries));
            }
        }
    }

    /** A full queue costs the agent time. Starting it again would pay the model anew, with a new timeout, for ever. */
    private Json runWhenAdmitted(Node.Script script, Json parameters) throws IOException {
        runs++;
        while (true) {
            try {
                return run(script, parameters);
            } catch (AttemptFailed failed) {
                if (failed.kind != Failure.Kind.BUSY) {
                    throw failed;
                }
                deadline.sleep(QUEUE_PAUSE);
            }
        }
    }

    private Json run(Node.Script script, Json parameters) throws IOException {
        Path folder = attempt.folder().resolve("calls").resolve(runs + "-" + script.id());
        Command.Builder command = scripts.command(attempt, script, folder, secrets)
                .env("STEP_PARAMS_JSON", parameters.toString())
                .timeout(deadline.atMost(script.policy().timeout()));
        Optional<Json> set = scripts.run(attempt, script, command, log, deadline.cancellation());
        Optional<Json> answer;
        try {
            answer = RunFiles.readValue(folder.resolve(ANSWER_FILE), LONGEST_ANSWER)
                    .or(() -> set);
        } catch (IllegalArgumentException error) {
            throw new AttemptFailed(FAILED, ANSWER_FILE + " is refused: " + error.getMessage());
        }
        if (answer.isPresent() && answer.get().size() > LONGEST_ANSWER) {
            throw new AttemptFailed(
                    FAILED, "its answer is over the limit of %d bytes; ask for less".formatted(LONGEST_ANSWER));
        }
        SchemaCheck.requireFit(script.policy(), answer, FAILED, deadline);
        return answer.orElse(Json.parse("null"));
    }
}
