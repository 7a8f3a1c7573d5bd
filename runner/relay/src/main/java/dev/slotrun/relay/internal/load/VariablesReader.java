package dev.slotrun.relay.internal.load;

import dev.slotrun.Json;
import dev.slotrun.relay.spi.Relay.Group;
import dev.slotrun.relay.spi.Relay.Groups;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** Reads {@code variables.json}, and which of its groups each function picks. */
final class VariablesReader {
    static final Group NO_VARIABLES = new Group(Map.of(), Json.parse("{}"));
    static final Groups NO_GROUPS = new Groups(Map.of(), Map.of());

    private static final Pattern NAME = Pattern.compile("[^=\\x00]+");
    private static final String INPUT = "INPUT";

    private VariablesReader() {}

    static Group variables(Element root) {
        Map<String, Element> values = new LinkedHashMap<>();
        for (Element variable : root.get("variables").array()) {
            variable.allow("description");
            String name = name(variable.get("name"));
            if (values.put(name, variable.get("value")) != null && !name.isEmpty()) {
                variable.get("name").report("'%s' is defined twice".formatted(name), "keep one of them");
            }
        }
        return overridden(NO_VARIABLES, values);
    }

    /** {@code triggers} are the enabled ones, each with what its runs have for a function. */
    static Groups groups(Element root, Group plain, List<Map.Entry<String, Element>> triggers) {
        Map<String, Group> groups = new LinkedHashMap<>();
        for (Element group : root.get("groups").array()) {
            String name = group.get("name").requiredText("name the group");
            Map<String, Element> values = group.get("values").object();
            values.forEach(VariablesReader::checkName);
            if (groups.put(name, overridden(plain, values)) != null && !name.isEmpty()) {
                group.get("name").report("the group '%s' is defined twice".formatted(name), "keep one of them");
            }
        }
        Map<String, String> picked = new LinkedHashMap<>();
        for (var named : groups.size() > 1 ? triggers : List.<Map.Entry<String, Element>>of()) {
            String function = named.getKey();
            Element trigger = named.getValue();
            String group = pick(trigger.get("group_names"), groups.keySet());
            if (!picked.computeIfAbsent(function, _ -> group).equals(group)) {
                trigger.get("group_names")
                        .report(
                                "another trigger of '%s' picks another group".formatted(function),
                                "rename one function");
            }
        }
        return new Groups(Collections.unmodifiableMap(groups), Map.copyOf(picked));
    }

    static String name(Element element) {
        String name = element.requiredText("give it a name, such as \"REGION\"");
        if (!name.isEmpty()) {
            checkName(name, element);
        }
        return name;
    }

    private static void checkName(String name, Element where) {
        if (!NAME.matcher(name).matches()) {
            where.report("'%s' cannot name an environment variable".formatted(name), "use letters, digits and '_'");
        }
    }

    private static String pick(Element names, Set<String> groups) {
        if (names.array().size() != 1) {
            names.report(
                    "variables.json has several groups, so this trigger must pick exactly one",
                    "write \"group_names\": [\"NAME\"] with one of: " + String.join(", ", groups));
            return "";
        }
        Element name = names.array().getFirst();
        if (!groups.contains(name.text())) {
            name.reportUnknown("group", groups);
        }
        return name.text();
    }

    private static Group overridden(Group plain, Map<String, Element> values) {
        Map<String, String> variables = new LinkedHashMap<>(plain.variables());
        Json sampleInput = plain.sampleInput();
        for (Map.Entry<String, Element> variable : values.entrySet()) {
            Element value = variable.getValue();
            if (variable.getKey().equals(INPUT)) {
                sampleInput = sampleInput(value, sampleInput);
            } else if (value.text().contains("\0")) {
                value.report("a variable cannot hold a NUL character", "remove it");
            } else {
                variables.put(variable.getKey(), value.text());
            }
        }
        return new Group(Collections.unmodifiableMap(variables), sampleInput);
    }

    private static Json sampleInput(Element value, Json ifBlank) {
        try {
            return value.text().isBlank() ? ifBlank : Json.parse(value.text());
        } catch (IllegalArgumentException error) {
            value.report(
                    "the sample input is not JSON (%s)".formatted(error.getMessage()),
                    "write JSON inside the string, such as \"{\\\"name\\\": \\\"Ada\\\"}\"");
            return ifBlank;
        }
    }
}
