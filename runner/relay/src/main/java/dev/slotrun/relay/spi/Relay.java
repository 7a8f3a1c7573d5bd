package dev.slotrun.relay.spi;

import dev.slotrun.Json;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Signature;
import dev.slotrun.relay.engine.Flow;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.internal.load.RelayReader;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.plan.Plan;
import dev.slotrun.relay.internal.plan.Trial;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * A Relay's folder, read and validated. Immutable; the scripts stay on disk.
 *
 * @param folder the real path of the folder
 * @param plan for this module alone. A driver asks for {@link #flow} and {@link #timeoutMillis}
 * @param variables every variable but {@code INPUT}
 * @param sampleInput the value of {@code INPUT}, or an empty object
 * @param groups a lone one is in {@code variables} already
 */
public record Relay(
        Path folder, Manifest manifest, Plan plan, Map<String, String> variables, Json sampleInput, Groups groups) {

    /**
     * Reads the folder and checks all that needs no Python.
     *
     * @throws InvalidRelayException with every problem found
     */
    public static Relay load(Path folder) {
        return load(folder, Rules.CURRENT);
    }

    /** As {@link #load(Path)}, for a release, which keeps the rules that it was published under. */
    public static Relay load(Path folder, Rules rules) {
        return RelayReader.read(folder, rules);
    }

    /** What a Relay's files are held to. */
    public enum Rules {
        /**
         * No limit on a plan's size, no unknown field or caller is refused, a schema's patterns are Java's, and its
         * draft decides about formats.
         */
        FIRST,
        /** Loops, state and schedules are unknown fields, and a function's inputs only describe. */
        SECOND,
        CURRENT
    }

    /** With the variables of the group that this function's trigger picks. */
    public Relay forFunction(String function) {
        String group = groups.ofFunctions().get(function);
        return group == null ? this : inGroup(group);
    }

    /** With that group's variables. */
    public Relay inGroup(String name) {
        Group group = groups.byName().get(name);
        if (group == null) {
            throw new RelayException(
                    RelayException.Reason.INVALID,
                    "variables.json has no group '%s'; %s"
                            .formatted(
                                    name,
                                    groups.byName().isEmpty()
                                            ? "it has none to choose from"
                                            : "its groups are "
                                                    + String.join(
                                                            ", ",
                                                            groups.byName().keySet())));
        }
        return new Relay(folder, manifest, plan, group.variables(), group.sampleInput(), groups);
    }

    /** For one run of the command line, whose scripts do not get the {@code withheld} secrets. */
    public Relay onTrial(Trial trial, List<String> withheld) {
        var fewer = new Manifest(
                manifest.id(),
                manifest.label(),
                manifest.secrets().stream()
                        .filter(name -> !withheld.contains(name))
                        .toList(),
                manifest.functions(),
                manifest.callers(),
                manifest.signatures(),
                manifest.schedules(),
                manifest.webhooks());
        return new Relay(folder, fewer, plan.with(trial), variables, sampleInput, groups);
    }

    /** The Relay's variables, with one group's values in their place. */
    public record Group(Map<String, String> variables, Json sampleInput) {}

    /** {@code ofFunctions} names the group of each function, schedule and webhook, as a run names that. */
    public record Groups(Map<String, Group> byName, Map<String, String> ofFunctions) {}

    public Flow flow() {
        return plan.flow();
    }

    /** Of each node that has a timeout. */
    public Map<String, Long> timeoutMillis() {
        Map<String, Long> timeouts = new TreeMap<>();
        for (Node node : plan.nodes()) {
            switch (node) {
                case Node.Script script ->
                    timeouts.put(node.id(), script.policy().timeout().toMillis());
                case Node.Agent agent ->
                    timeouts.put(node.id(), agent.policy().timeout().toMillis());
                case Node.Branch _, Node.Wait _ -> {}
            }
        }
        return timeouts;
    }

    /** Of two readings of the same files, one may have ignored fields that the other's rules know. */
    public boolean behavesAs(Relay other) {
        return flow().equals(other.flow()) && manifest.equals(other.manifest) && keepsState() == other.keepsState();
    }

    /** Whether an attempt at the step runs a script or an agent, and is not a loop's own, a branch or a wait. */
    public boolean doesWork(StepId step) {
        Node node = plan.node(step.node());
        return (node instanceof Node.Script || node instanceof Node.Agent) && (node.loop() == null || step.isItem());
    }

    /** Whether an attempt at the step has {@code STEP_STATE_DIR}. */
    public boolean keepsState(StepId step) {
        return plan.node(step.node()) instanceof Node.Script script && script.keepsState() && doesWork(step);
    }

    private boolean keepsState() {
        return plan.scripts().stream().anyMatch(Node.Script::keepsState);
    }

    public Path codeRoot() {
        return folder.resolve("code");
    }

    /** Where a Relay keeps packages that were installed for it. It need not exist. */
    public Path packages() {
        return folder.resolve(".sandbox-cache/python-packages");
    }

    /**
     * What {@code workflow.json} says.
     *
     * @param secrets the names of the secrets that scripts get, without {@code SECRET_}
     * @param functions the names of the enabled function triggers
     * @param signatures what each function says of itself
     * @param callers the users who may call each function that is not open to all
     */
    public record Manifest(
            String id,
            String label,
            List<String> secrets,
            List<String> functions,
            Map<String, Set<String>> callers,
            Map<String, Signature> signatures,
            List<Schedule> schedules,
            List<Webhook> webhooks) {

        /** The functions that this user may call. */
        public List<String> functionsFor(String user) {
            return functions.stream().filter(name -> !bars(name, user)).toList();
        }

        /** Whether the function has {@code allowed_callers}, and the user is not among them. */
        public boolean bars(String function, String user) {
            return !callers.getOrDefault(function, Set.of(user)).contains(user);
        }
    }
}
