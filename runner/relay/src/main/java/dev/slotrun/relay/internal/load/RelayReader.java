package dev.slotrun.relay.internal.load;

import dev.slotrun.Json;
import dev.slotrun.relay.InvalidRelayException;
import dev.slotrun.relay.Problem;
import dev.slotrun.relay.Relay;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.internal.plan.Plan;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;

/** Reads a Relay's files into types, and collects everything that is wrong with them on the way. */
public final class RelayReader {
    private static final String MANIFEST = "workflow.json";
    private static final Pattern VARIABLE_NAME = Pattern.compile("[^=\\x00]+");

    private final Path folder;
    private final List<Problem> problems = new ArrayList<>();
    private final Map<String, String> variables = new LinkedHashMap<>();
    private Json sampleInput = Json.parse("{}");

    private RelayReader(Path folder) {
        this.folder = folder;
    }

    /** See {@link Relay#load}. */
    public static Relay read(Path folder) {
        RelayReader reader = new RelayReader(realFolder(folder));
        Optional<Element> manifestFile = reader.required(MANIFEST);
        Optional<Relay.Manifest> manifest = manifestFile.map(RelayReader::manifest);
        reader.optional("variables/variables.json").ifPresent(reader::readVariables);
        var plans = new PlanReader(reader.folder, reader.optional("planning/step_config.json"));
        Optional<Plan> plan = reader.required("planning/plan.json")
                .map(root -> plans.read(root, manifestFile.map(file -> file.get("relay_output_step_id"))));
        if (!reader.problems.isEmpty()) {
            reader.problems.sort(Comparator.comparing(Problem::file)
                    .thenComparingInt(Problem::line)
                    .thenComparingInt(Problem::column));
            throw new InvalidRelayException(folder, reader.problems);
        }
        return new Relay(
                reader.folder,
                manifest.orElseThrow(),
                plan.orElseThrow(),
                Collections.unmodifiableMap(reader.variables),
                reader.sampleInput);
    }

    /** The manifest's {@code kind}, which is empty if it gives none, or nothing if the manifest cannot be read. */
    public static Optional<String> kind(Path folder) {
        return new RelayReader(realFolder(folder))
                .required(MANIFEST)
                .map(root -> root.get("kind").text());
    }

    /** What a manifest says it is, however much else is wrong. The id is empty if it gives none. */
    public record Identity(String id, String label, boolean isRelay) {}

    /** Nothing if the manifest cannot be read. One with a mistyped kind still counts as a Relay's. */
    public static Optional<Identity> identity(Path folder) {
        return new RelayReader(folder).required(MANIFEST).map(root -> {
            String id = root.get("id").text();
            String label = root.get("label").text();
            boolean isRelay = root.get("kind").text().equals("relay")
                    || !root.get("relay_output_step_id").text().isEmpty();
            return new Identity(id, label.isEmpty() ? id : label, isRelay);
        });
    }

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

    private Optional<Element> required(String name) {
        return JsonFile.read(folder, name, problems);
    }

    private Optional<Element> optional(String name) {
        return Files.exists(folder.resolve(name)) ? required(name) : Optional.empty();
    }

    private static Relay.Manifest manifest(Element root) {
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
                .map(RelayReader::variableName)
                .toList();
        List<String> functions = root.get("schedules").array().stream()
                .filter(entry -> entry.get("kind").text().equals("function")
                        && entry.get("enabled").flag(false))
                .map(entry -> entry.get("function").get("name").requiredText("name the function"))
                .toList();
        String label = root.get("label").text();
        return new Relay.Manifest(id, label.isEmpty() ? id : label, secrets, functions);
    }

    private void readVariables(Element root) {
        for (Element variable : root.get("variables").array()) {
            String name = variableName(variable.get("name"));
            Element value = variable.get("value");
            if (variables.put(name, value.text()) != null && !name.isEmpty()) {
                variable.get("name").report("'%s' is defined twice".formatted(name), "keep one of them");
            }
            if (name.equals("INPUT")) {
                readSampleInput(value);
            } else if (value.text().contains("\0")) {
                value.report("a variable cannot hold a NUL character", "remove it");
            }
        }
        variables.remove("INPUT");
    }

    private void readSampleInput(Element value) {
        try {
            if (!value.text().isBlank()) {
                sampleInput = Json.parse(value.text());
            }
        } catch (IllegalArgumentException error) {
            value.report(
                    "the sample input is not JSON (%s)".formatted(error.getMessage()),
                    "write JSON inside the string, such as \"{\\\"name\\\": \\\"Ada\\\"}\"");
        }
    }

    private static String variableName(Element element) {
        String name = element.requiredText("give it a name, such as \"REGION\"");
        if (!name.isEmpty() && !VARIABLE_NAME.matcher(name).matches()) {
            element.report("'%s' cannot name an environment variable".formatted(name), "use letters, digits and '_'");
        }
        return name;
    }
}
