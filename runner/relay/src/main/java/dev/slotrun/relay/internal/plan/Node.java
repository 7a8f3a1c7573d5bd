package dev.slotrun.relay.internal.plan;

import dev.slotrun.Limits;
import dev.slotrun.artifacts.ArtifactRequest;
import dev.slotrun.egress.Network;
import dev.slotrun.models.Model;
import dev.slotrun.relay.engine.Retry;
import dev.slotrun.relay.internal.schema.ValueSchema;
import dev.slotrun.relay.internal.text.Reference;
import dev.slotrun.relay.internal.text.Template;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One node of a plan. */
public sealed interface Node {

    Header header();

    default String id() {
        return header().id();
    }

    /** {@code script}, {@code branch}, {@code agent} or {@code wait}. */
    default String kind() {
        return switch (this) {
            case Script _ -> "script";
            case Branch _ -> "branch";
            case Agent _ -> "agent";
            case Wait _ -> "wait";
        };
    }

    /** Null unless the node runs once for each item of a list. */
    default @Nullable Loop loop() {
        return null;
    }

    /** The script itself, or an agent's tools. */
    default List<Script> scripts() {
        return switch (this) {
            case Script script -> List.of(script);
            case Agent agent -> agent.tools().stream().map(Tool::script).toList();
            case Branch _, Wait _ -> List.of();
        };
    }

    record Loop(Reference list, int maxParallel) {}

    /**
     * Takes its value from whoever answers.
     *
     * @param timeout null if it waits for ever
     */
    record Wait(
            Header header,
            Template prompt,
            @Nullable ValueSchema outputSchema,
            @Nullable Duration timeout,
            String next) implements Node {}

    /**
     * What every node has.
     *
     * @param declaredFiles the names in {@code context_output}
     */
    record Header(String id, String title, String description, List<String> declaredFiles) {}

    /** How a script or an agent is attempted, and what its value must look like. */
    record Policy(Retry retry, Duration timeout, @Nullable ValueSchema outputSchema) {}

    /** Runs {@code code/<id>/main.py}. */
    record Script(
            Header header,
            Policy policy,
            List<String> dependencies,
            Network network,
            Limits limits,
            ArtifactRequest artifacts,
            boolean keepsState,
            @Nullable Loop loop,
            String next)
            implements Node {}

    /**
     * Takes one of its routes.
     *
     * @param cases from rendered text to route id
     */
    record Branch(
            Header header,
            String question,
            Template value,
            Map<String, String> cases,
            List<Route> routes,
            @Nullable String defaultRoute)
            implements Node {}

    record Route(String id, String name, String condition, String next) {}

    /**
     * Holds one conversation with a model.
     *
     * @param model null if the service's default applies
     */
    record Agent(
            Header header,
            Policy policy,
            Template systemPrompt,
            List<Template> messages,
            List<Tool> tools,
            @Nullable Model model,
            @Nullable Loop loop,
            String next)
            implements Node {}

    /** A script that an agent may call. */
    record Tool(String name, String description, ValueSchema parameters, Script script) {}
}
