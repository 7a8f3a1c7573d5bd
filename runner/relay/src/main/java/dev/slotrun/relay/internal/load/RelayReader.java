package dev.slotrun.relay.internal.load;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import com.fasterxml.jackson.core.JsonToken;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.InvalidRelayException;
import dev.slotrun.relay.Problem;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Signature;
import dev.slotrun.relay.internal.plan.Plan;
import dev.slotrun.relay.spi.Relay;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** Reads a Relay's files into types, and collects everything that is wrong with them on the way. */
public final class RelayReader {
    private static final String MANIFEST = "workflow.json";
    private static final List<String> CALLER_TYPES = List.of("user", "workflow", "crew");

    private final Reading reading;
    private final List<Element> files = new ArrayList<>();
    private final List<Map.Entry<String, Element>> triggers = new ArrayList<>();

    private RelayReader(Path folder, Relay.Rules rules, boolean followsLinks) {
        reading = new Reading(folder, rules, followsLinks);
    }

    /** See {@link Relay#load}. */
    public static Relay read(Path folder, Relay.Rules rules) {
        return new RelayReader(realFolder(folder), rules, true).relay(folder);
    }

    /** For a folder that a command may write: no link is followed, in its path or below it. */
    public static Relay readInPlace(Path folder) {
        return new RelayReader(folder, Relay.Rules.CURRENT, false).relay(folder);
    }

    /** The unknown fields of a Relay that has no problem. */
    public static List<Problem> warnings(Path folder) {
        var reader = new RelayReader(realFolder(folder), Relay.Rules.CURRENT, true);
        reader.relay(folder);
        return reader.reading.warnings.sorted();
    }

    /** The manifest's {@code kind}, which is empty if it gives none, or nothing if the manifest cannot be read. */
    public static Optional<String> kind(Path folder) {
        return new RelayReader(realFolder(folder), Relay.Rules.CURRENT, true)
                .required(MANIFEST)
                .map(root -> root.get("kind").text());
    }

    /** What a manifest says it is, however much else is wrong. The id is empty if it gives none. */
    public record Identity(String id, String label, boolean isRelay, boolean mayStartItself) {}

    /** Nothing if the manifest cannot be read. One with a mistyped kind still counts as a Relay's. */
    public static Optional<Identity> identity(Path folder) {
        return new RelayReader(folder, Relay.Rules.CURRENT, false)
                .required(MANIFEST)
                .map(root -> {
                    String id = root.get("id").text();
                    String label = root.get("label").text();
                    boolean isRelay = root.get("kind").text().equals("relay")
                            || !root.get("relay_output_step_id").text().isEmpty();
                    boolean mayStartItself = root.get("schedules").array().stream()
                            .anyMatch(entry -> entry.get("enabled").flag(false)
                                    && !entry.get("kind").text().equals("function"));
                    return new Identity(id, label.isEmpty() ? id : label, isRelay, mayStartItself);
                });
    }

    @TrustedPaths({CALLERS, OWN})
    private static Path realFolder(Path folder) {
        try {
            if (Files.exists(folder.resolve(MANIFEST)) || Files.isDirectory(folder.resolve("planning"))) {
                return folder.toRealPath();
            }
        } catch (IOException error) {
            throw new RelayException(
                    RelayException.Reason.STORAGE, "cannot open %s: %s".formatted(folder, error), error);
        }
        throw new RelayException(
                RelayException.Reason.INVALID,
                "%s is not a Relay: %s; name the folder that holds %s, or make one with `slotrun relay init`"
                        .formatted(
                                folder, Files.isDirectory(folder) ? "it has no manifest" : "no such folder", MANIFEST));
    }

    private Relay relay(Path named) {
        Optional<Element> manifestFile = required(MANIFEST);
        manifestFile.filter(_ -> reading.isStrict()).ifPresent(root -> requireGraph(root, named));
        Optional<Relay.Manifest> manifest = manifestFile.map(this::manifest);
        Optional<Element> variablesFile = optional("variables/variables.json");
        Relay.Group plain = variablesFile.map(VariablesReader::variables).orElse(VariablesReader.NO_VARIABLES);
        Relay.Groups groups = variablesFile.map(root -> groups(root, plain)).orElse(VariablesReader.NO_GROUPS);
        var plans = new PlanReader(reading, optional("planning/step_config.json"));
        Optional<Plan> plan = required("planning/plan.json")
                .flatMap(root -> plans.read(root, manifestFile.map(file -> file.get("relay_output_step_id"))));
        if (reading.isStrict()) {
            files.forEach(UnknownFields::judge);
        }
        List<Problem> problems = reading.problems.sorted();
        if (!problems.isEmpty()) {
            throw new InvalidRelayException(named, problems);
        }
        Relay.Group usual = groups.byName().size() == 1
                ? groups.byName().values().iterator().next()
                : plain;
        return new Relay(
                reading.folder,
                manifest.orElseThrow(),
                plan.orElseThrow(),
                usual.variables(),
                usual.sampleInput(),
                groups);
    }

    private Optional<Element> required(String name) {
        Optional<Element> root = JsonFile.read(reading, name);
        root.ifPresent(files::add);
        return root;
    }

    private Optional<Element> optional(String name) {
        return reading.has(name) ? required(name) : Optional.empty();
    }

    private Relay.Manifest manifest(Element root) {
        root.allow("schema_version", "relay_output_step_id");
        String id = root.get("id").requiredText("give the Relay an id, such as \"my-relay\"");
        Element kind = root.get("kind");
        if (!kind.text().equals("relay")) {
            kind.report("Slotrun runs only the kind \"relay\"", "set \"kind\": \"relay\"");
        }
        Element layout = root.get("code_layout_version");
        if (layout.number(0, Integer.MAX_VALUE, 1) != 1) {
            layout.report("layout %s is not known".formatted(layout.scalar()), "use 1, with code/<node id>/main.py");
        }
        List<String> secrets = root.get("capabilities").get("selected_secrets").array().stream()
                .map(VariablesReader::name)
                .toList();
        List<String> functions = new ArrayList<>();
        Map<String, Signature> signatures = new HashMap<>();
        Map<String, Set<String>> callers = new HashMap<>();
        var uncalled = new SchedulesReader();
        for (Element trigger : root.get("schedules").array()) {
            trigger.allow("id", "name", "schedule_type", "enabled", "function", "group_names");
            if (trigger.get("kind").text().equals("function")
                    && trigger.get("enabled").flag(false)) {
                Element function = trigger.get("function").allow("description", "inputs");
                String name = function.get("name").requiredText("name the function");
                functions.add(name);
                triggers.add(Map.entry(name, trigger));
                signatures.putIfAbsent(name, signature(function));
                Element listed = function.get("allowed_callers");
                List<Element> allowed = reading.isStrict() ? listed.array() : asList(listed);
                if (!allowed.isEmpty()) {
                    // Of two triggers with one name, neither opens what the other closes.
                    Set<String> users = reading.isStrict() ? users(allowed) : legibleUsers(allowed);
                    callers.computeIfAbsent(name, _ -> users).retainAll(users);
                }
            } else if (reading.isCurrent() && trigger.get("enabled").flag(false)) {
                uncalled.read(trigger);
            } else {
                trigger.allow("cron_expression", "timezone", "trigger_payload", "run_as", "webhook", "description");
            }
        }
        triggers.addAll(uncalled.entries);
        String label = root.get("label").text();
        return new Relay.Manifest(
                id,
                label.isEmpty() ? id : label,
                secrets,
                List.copyOf(functions),
                Map.copyOf(callers),
                Map.copyOf(signatures),
                List.copyOf(uncalled.schedules),
                List.copyOf(uncalled.webhooks));
    }

    /** A part of another shape is passed over. */
    private Signature signature(Element function) {
        List<Signature.Input> inputs = function.get("inputs").items().stream()
                .map(this::input)
                .filter(input -> !input.name().isEmpty())
                .toList();
        return new Signature(said(function, "description"), inputs);
    }

    private Signature.Input input(Element input) {
        String name = said(input, "name").strip();
        String type = said(input, "type").strip().toLowerCase(Locale.ROOT);
        boolean isChecked = reading.isCurrent() && !name.equals(Signature.WHOLE_INPUT);
        if (isChecked && !type.isEmpty() && !Signature.TYPES.contains(type)) {
            input.warn(
                    "there is no input type '%.80s', so any value passes".formatted(type),
                    Element.oneOf(Signature.TYPES));
        }
        Element choices = input.members().get("enum");
        return new Signature.Input(
                name,
                isChecked && type.isEmpty() ? "string" : type,
                said(input, "required").equals("true"),
                said(input, "description"),
                isChecked && choices != null
                        ? choices.items().stream().map(Element::scalar).toList()
                        : List.of(),
                isChecked);
    }

    private static String said(Element object, String key) {
        Element member = object.members().get(key);
        return member == null || !member.isPresent() ? "" : member.scalar();
    }

    /** Only users call over HTTP, so a list of workflows and crews admits nobody. */
    private static Set<String> users(List<Element> callers) {
        Set<String> users = new HashSet<>();
        for (Element caller : callers) {
            String type = caller.get("type").requiredText(Element.oneOf(CALLER_TYPES));
            String id = caller.get("id").requiredText("give the caller's X-User-ID");
            if (type.equals("user")) {
                users.add(id);
            } else if (!type.isEmpty() && !CALLER_TYPES.contains(type)) {
                caller.get("type").reportUnknown("type of caller", CALLER_TYPES);
            }
        }
        return users;
    }

    private static List<Element> asList(Element value) {
        boolean isSingle = !value.members().isEmpty()
                || (value.token() == JsonToken.VALUE_STRING && !value.scalar().isEmpty());
        return isSingle ? List.of(value) : value.items();
    }

    /** Nothing checked this list when its release was published, so an entry of another shape only admits nobody. */
    private static Set<String> legibleUsers(List<Element> callers) {
        Set<String> users = new HashSet<>();
        for (Element caller : callers) {
            Element type = caller.members().get("type");
            Element id = type != null && type.scalar().equals("user")
                    ? caller.members().get("id")
                    : caller;
            if (id != null && id.isPresent() && id.token().isScalarValue()) {
                users.add(id.scalar());
            }
        }
        return users;
    }

    /** A release of format 1 was published whatever its groups were, so it goes without those that cannot be read. */
    private Relay.Groups groups(Element root, Relay.Group plain) {
        Supplier<Relay.Groups> read = () -> VariablesReader.groups(root, plain, triggers);
        return reading.isStrict()
                ? read.get()
                : reading.problems.ifFaultless(read).orElse(VariablesReader.NO_GROUPS);
    }

    /** Another runtime's Relay has other files, so nothing else is said of it. */
    private void requireGraph(Element manifest, Path named) {
        Element runtime = manifest.get("relay_runtime");
        if (!List.of("", "graph").contains(runtime.text())) {
            runtime.report(
                    "Slotrun does not have the runtime '%.80s'".formatted(runtime.text()),
                    "write the Relay as a graph, in planning/plan.json, and set \"graph\" or leave this out");
            throw new InvalidRelayException(named, reading.problems.sorted());
        }
    }
}
