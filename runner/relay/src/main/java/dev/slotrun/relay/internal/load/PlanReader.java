package dev.slotrun.relay.internal.load;

import dev.slotrun.Json;
import dev.slotrun.Limits;
import dev.slotrun.models.Model;
import dev.slotrun.models.Provider;
import dev.slotrun.relay.engine.Flow;
import dev.slotrun.relay.engine.Retry;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.plan.Plan;
import dev.slotrun.relay.internal.text.Template;
import dev.slotrun.relay.internal.text.ValueText;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads the nodes of one {@code plan.json}. What concerns several nodes at once is left to {@link GraphCheck}. */
final class PlanReader {
    private static final Pattern ID = Pattern.compile("[a-zA-Z0-9][a-zA-Z0-9_-]*");
    private static final List<String> TYPES = List.of("regular", "branch", "message_sequence", "agent", "wait");
    private static final List<String> LIMITS = List.of("memory_mb", "processes", "cpus", "tmp_mb", "write_mb");
    private static final List<String> RESERVED_OPTIONS = List.of("model", "messages", "system", "tools", "stream");
    private static final int LONGEST_SECONDS = 30 * 24 * 3600;
    private static final int LONGEST_WAIT_SECONDS = 3650 * 24 * 3600;
    private static final int LONGEST_TOOL_NAME = 64;
    private static final int MOST_NODES = 1000;

    private final Reading reading;
    private final SchemaReader schemas;
    private final FlowFields flowFields;
    private final Map<String, Element> modelSettings = new HashMap<>();
    private final Set<String> ids = new HashSet<>();

    PlanReader(Reading reading, Optional<Element> stepConfig) {
        this.reading = reading;
        schemas = new SchemaReader(reading.rules);
        flowFields = new FlowFields(reading.isCurrent());
        for (Element step : stepConfig.map(root -> root.get("steps").array()).orElse(List.of())) {
            modelSettings.put(step.get("id").text(), step.get("agent_configs").get("execution_llm"));
        }
    }

    /** Nothing if the plan is past a limit. */
    Optional<Plan> read(Element root, Optional<Element> outputId) {
        List<Element> steps = root.get("steps").array();
        int count = steps.stream().mapToInt(PlanReader::countWithTools).sum();
        if (count > MOST_NODES && reading.isStrict()) {
            root.get("steps")
                    .report(
                            "the plan has %d nodes and tools, over the limit of %d".formatted(count, MOST_NODES),
                            "do more in each script, or split the Relay");
            return Optional.empty();
        }
        if (!root.get("orphan_steps").array().isEmpty()) {
            root.get("orphan_steps").report("a Relay has no orphan steps", "move them into \"steps\", or remove them");
        }
        if (steps.isEmpty()) {
            root.get("steps")
                    .report("the plan has no nodes", "list them as \"steps\": [{...}]; the first is the start");
        }
        List<Node> nodes = new ArrayList<>();
        GraphCheck graph = new GraphCheck();
        for (Element step : steps) {
            Node.Header header = header(step);
            node(step, header, graph.add(header, step)).ifPresent(nodes::add);
        }
        graph.check(outputId);
        String output = outputId.map(Element::text).orElse("");
        Optional<String> fingerprint =
                ValueText.digest(output + "\n", root.get("steps").json());
        if (fingerprint.isEmpty()) {
            root.get("steps").report("the plan is too long with its numbers written out", "use smaller exponents");
        }
        return fingerprint.map(digest -> new Plan(List.copyOf(nodes), output, digest));
    }

    private static int countWithTools(Element step) {
        Element tools = step.members().get("predefined_routes");
        return 1 + (tools == null ? 0 : tools.items().size());
    }

    private Optional<Node> node(Element step, Node.Header header, GraphCheck.Vertex vertex) {
        String type = step.get("type").requiredText(Element.oneOf(TYPES));
        if (TYPES.contains(type) && !type.equals("regular")) {
            ArtifactFields.refuse(step, "is only for scripts", ArtifactFields.LOADS, ArtifactFields.COLLECT);
            flowFields.refuseState(step, "is only for scripts");
        }
        if (type.equals("branch") || type.equals("wait")) {
            flowFields.refuseLoop(step, "is only for scripts and agents");
        }
        return switch (type) {
            case "regular" -> {
                requireTrue(step, "script_only", "a node of type \"regular\" is a script");
                yield Optional.of(script(
                        step, header, vertex, flowFields.loop(step, vertex), vertex.leadsTo(step.get("next_step_id"))));
            }
            case "branch" -> Optional.of(branch(step, header, vertex));
            case "wait" -> Optional.of(waiting(step, header, vertex));
            case "message_sequence", "agent" -> Optional.of(agent(step, header, vertex));
            default -> {
                if (!type.isEmpty()) {
                    step.get("type").reportUnknown("node type", TYPES);
                }
                vertex.leadsAnywhere();
                // Which fields it may have depends on its type.
                step.object();
                yield Optional.empty();
            }
        };
    }

    private Node.Header header(Element step) {
        Element idField = step.allow("context_dependencies", "next_step_id").get("id");
        String id = idField.requiredText("give the node an id, such as \"fetch-orders\"");
        if (!id.isEmpty() && (!ID.matcher(id).matches() || id.equals(Flow.END))) {
            idField.report(
                    "'%s' cannot be an id".formatted(id),
                    "start with a letter or a digit, go on with those, '_' and '-', and avoid the word 'end'");
        } else if (!id.isEmpty() && !ids.add(id)) {
            idField.report("the id '%s' is used twice".formatted(id), "give each node and tool its own");
        }
        Element output = step.get("context_output");
        List<String> files = Arrays.stream(output.text().split(","))
                .map(String::strip)
                .filter(name -> !name.isEmpty())
                .toList();
        if (files.stream().anyMatch(name -> name.contains("/") || name.contains("\0") || name.equals(".."))) {
            output.report("this is not a file of the node's own folder", "use a plain name, such as \"result.json\"");
        }
        String title = step.get("title").text();
        return new Node.Header(
                id, title.isEmpty() ? id : title, step.get("description").text(), files);
    }

    private Node.Script script(
            Element step, Node.Header header, GraphCheck.Vertex vertex, Node.@Nullable Loop loop, String next) {
        String main = "code/" + header.id() + "/main.py";
        if (ID.matcher(header.id()).matches() && !reading.hasFile(main)) {
            step.get("id").report("node '%s' has no script".formatted(header.id()), "create " + main);
        }
        List<String> dependencies = step.get("context_dependencies").array().stream()
                .map(vertex::dependsOn)
                .toList();
        return new Node.Script(
                header,
                policy(step),
                dependencies,
                NetworkFields.read(step, reading.isStrict()),
                limits(step.get("limits")),
                ArtifactFields.read(step),
                flowFields.keepsState(step),
                loop,
                next);
    }

    private Node.Wait waiting(Element step, Node.Header header, GraphCheck.Vertex vertex) {
        // A wait runs nothing, so it keeps within all of these.
        step.allow("deny_network", "allow_hosts", "limits");
        Element schema = step.get("output_schema");
        Element timeout = step.get("timeout_seconds");
        return new Node.Wait(
                header,
                vertex.template(step.get("prompt")),
                schema.isPresent() ? schemas.compile(schema, schema.json()) : null,
                timeout.isPresent()
                        ? Duration.ofMillis(Math.round(timeout.number(0.001, LONGEST_WAIT_SECONDS, 1) * 1000))
                        : null,
                vertex.leadsTo(step.get("next_step_id")));
    }

    private static Node.Branch branch(Element step, Node.Header header, GraphCheck.Vertex vertex) {
        // A branch runs nothing, so it keeps within all of these.
        step.allow("deny_network", "allow_hosts", "limits", "timeout_seconds");
        Map<String, Node.Route> routes = new LinkedHashMap<>();
        for (Element route : step.get("routes").array()) {
            String id = route.get("route_id").requiredText("give the route an id");
            String next = vertex.leadsTo(route.get("next_step_id"));
            var read = new Node.Route(
                    id, route.get("route_name").text(), route.get("condition").text(), next);
            if (routes.put(id, read) != null && !id.isEmpty()) {
                route.get("route_id").report("the route id '%s' is used twice".formatted(id), "give each its own");
            }
        }
        if (step.get("routes").array().size() < 2) {
            step.get("routes").report("a branch needs two routes or more", "add one, or remove the branch");
        }
        Map<String, String> cases = new LinkedHashMap<>();
        step.get("value_cases").object().forEach((text, route) -> cases.put(text, routeId(route, routes.keySet())));
        Element fallback = step.get("default_route_id");
        String defaultRoute = fallback.text().isEmpty() ? null : routeId(fallback, routes.keySet());
        if (cases.isEmpty() && defaultRoute == null) {
            step.get("value_cases").report("no value leads to a route", "map values to route ids: {\"true\": \"yes\"}");
        }
        step.get("value_path").requiredText("name the value to test, such as \"{{steps.ID.output.field}}\"");
        return new Node.Branch(
                header,
                step.get("branch_question").text(),
                vertex.template(step.get("value_path")),
                Collections.unmodifiableMap(cases),
                List.copyOf(routes.values()),
                defaultRoute);
    }

    private static String routeId(Element field, Set<String> routes) {
        String id = field.requiredText(Element.oneOf(routes));
        if (!id.isEmpty() && !routes.contains(id)) {
            field.reportUnknown("route", routes);
        }
        return id;
    }

    private Node.Agent agent(Element step, Node.Header header, GraphCheck.Vertex vertex) {
        requireTrue(step, "authored_prompt", "an agent is sent its prompts as they are written");
        for (String field : List.of("deny_network", "allow_hosts", "limits")) {
            if (step.get(field).isPresent() && (reading.isStrict() || !field.equals("allow_hosts"))) {
                step.get(field).report("'%s' applies only to scripts".formatted(field), "move it to the agent's tools");
            }
        }
        Node.Loop loop = flowFields.loop(step, vertex);
        List<Template> messages = new ArrayList<>();
        for (Element item : step.get("items").array()) {
            item.allow("id");
            if (item.get("type").isPresent() && !item.get("type").text().equals("user_message")) {
                item.get("type").reportUnknown("item type", List.of("user_message"));
            }
            item.get("message").requiredText("write what the model is asked");
            messages.add(vertex.template(item.get("message")));
        }
        if (messages.isEmpty()) {
            step.get("items")
                    .report(
                            "the agent has no message",
                            "add {\"id\": \"ask\", \"type\": \"user_message\", \"message\": \"...\"}");
        }
        Set<String> toolNames = new HashSet<>();
        List<Node.Tool> tools = step.get("predefined_routes").array().stream()
                .flatMap(route -> tool(route, vertex, toolNames).stream())
                .toList();
        return new Node.Agent(
                header,
                policy(step),
                vertex.template(step.get("system_prompt")),
                List.copyOf(messages),
                tools,
                model(modelSettings.get(header.id())),
                loop,
                vertex.leadsTo(step.get("next_step_id")));
    }

    private Optional<Node.Tool> tool(Element route, GraphCheck.Vertex agent, Set<String> takenNames) {
        Element step = route.allow("route_id", "route_name").get("sub_agent_step");
        if (!step.get("type").text().equals("regular")
                || !step.get("script_only").flag(true)) {
            step.report("a tool must be a script", "give a node with \"type\": \"regular\" and \"script_only\": true");
            step.object();
            return Optional.empty();
        }
        boolean idIsNew = !ids.contains(step.get("id").text());
        Node.Header header = header(step);
        ArtifactFields.refuse(step, "is not for tools, which may run many times or never", ArtifactFields.COLLECT);
        flowFields.refuseLoop(step, "is not for tools");
        flowFields.refuseState(step, "is not for tools");
        String name = header.id().toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9_]+", "_");
        name = name.substring(0, Math.min(name.length(), LONGEST_TOOL_NAME));
        if (!takenNames.add(name) && idIsNew) {
            step.get("id").report("two tools would both be called '%s'".formatted(name), "rename one of them");
        }
        String description =
                (header.description() + "\n" + route.get("condition").text()).strip();
        return Optional.of(new Node.Tool(
                name,
                description.isEmpty() ? header.title() : description,
                schemas.toolParameters(step),
                script(step, header, agent, null, Flow.END)));
    }

    private static @Nullable Model model(@Nullable Element settings) {
        if (settings == null || settings.hasNoFields()) {
            return null;
        }
        List<String> providers =
                Arrays.stream(Provider.values()).map(Provider::label).toList();
        String name = settings.get("provider").requiredText(Element.oneOf(providers));
        if (!name.isEmpty() && !providers.contains(name)) {
            settings.get("provider").reportUnknown("provider", providers);
        }
        Map<String, Json> options = new LinkedHashMap<>();
        settings.get("options").object().forEach((key, value) -> {
            if (RESERVED_OPTIONS.contains(key)) {
                value.report("Slotrun sets '%s' itself".formatted(key), "remove it");
            } else if (value.isPresent()) {
                options.put(key, value.json());
            }
        });
        settings.get("options").get("max_tokens").integer(1, Integer.MAX_VALUE, 1);
        String id = settings.get("model_id").requiredText("name the model");
        return new Model(Provider.named(name).orElse(Provider.OPENAI), id, Collections.unmodifiableMap(options));
    }

    private Node.Policy policy(Element step) {
        Element retry = step.get("retry");
        requireKnownKeys(retry, "retry setting", List.of("max_attempts", "backoff_seconds"));
        double backoffSeconds = retry.get("backoff_seconds").number(0, LONGEST_SECONDS, 1);
        double timeoutSeconds = step.get("timeout_seconds").number(0.001, LONGEST_SECONDS, 3600);
        Element schema = step.get("output_schema");
        return new Node.Policy(
                new Retry(retry.get("max_attempts").integer(1, 1000, 1), Math.round(backoffSeconds * 1000)),
                Duration.ofMillis(Math.round(timeoutSeconds * 1000)),
                schema.isPresent() ? schemas.compile(schema, schema.json()) : null);
    }

    private static Limits limits(Element limits) {
        requireKnownKeys(limits, "limit", LIMITS);
        Element cpus = limits.get("cpus");
        return new Limits(
                limit(limits.get("memory_mb"), 16),
                limit(limits.get("processes"), 1),
                cpus.isPresent() ? cpus.number(0.01, 4096, 1) : null,
                limit(limits.get("tmp_mb"), 1),
                limit(limits.get("write_mb"), 1));
    }

    private static @Nullable Integer limit(Element field, int least) {
        return field.isPresent() ? field.integer(least, Integer.MAX_VALUE, least) : null;
    }

    /** Unknown fields are ignored elsewhere, but here a mistyped one would silently drop a protection. */
    private static void requireKnownKeys(Element object, String thing, List<String> known) {
        object.object().forEach((key, value) -> {
            if (!known.contains(key)) {
                value.report("there is no %s '%s'".formatted(thing, key), Element.oneOf(known));
            }
        });
    }

    private static void requireTrue(Element step, String field, String reason) {
        if (!step.get(field).isPresent() || !step.get(field).flag(true)) {
            step.get(field).report("in a Relay, " + reason, "set \"%s\": true".formatted(field));
        }
    }
}
