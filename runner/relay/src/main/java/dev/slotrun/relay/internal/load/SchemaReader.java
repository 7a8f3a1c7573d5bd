package dev.slotrun.relay.internal.load;

import static dev.slotrun.relay.internal.text.ValueText.quoted;

import dev.slotrun.Json;
import dev.slotrun.relay.internal.schema.ValueSchema;
import dev.slotrun.relay.spi.Relay;
import java.util.List;
import java.util.StringJoiner;

/** Reads the schemas in a plan: of a node's value, and of a tool's arguments. */
final class SchemaReader {
    private static final List<String> TYPES = List.of("string", "integer", "number", "boolean", "array", "object");

    private final Relay.Rules rules;

    SchemaReader(Relay.Rules rules) {
        this.rules = rules;
    }

    ValueSchema compile(Element origin, Json schema) {
        try {
            return ValueSchema.of(schema, rules);
        } catch (IllegalArgumentException error) {
            origin.report(
                    "this JSON Schema cannot be used (%s)".formatted(error.getMessage()),
                    "correct it; a $ref may point only into the schema itself");
            return ValueSchema.of(Json.parse("{}"), rules);
        }
    }

    /** A tool gives either a whole schema or the short form, from which one is made. */
    ValueSchema toolParameters(Element tool) {
        Element whole = tool.get("script_parameters_schema");
        Element parameters = tool.get("script_parameters");
        if (whole.object().isEmpty()) {
            return compile(parameters, fromShortForm(parameters));
        }
        if (!parameters.object().isEmpty()) {
            parameters.report("the tool also has script_parameters_schema", "keep one of the two");
        }
        if (!whole.get("type").scalar().equals("object")) {
            whole.get("type").report("a tool's arguments are an object", "set \"type\": \"object\"");
        }
        return compile(whole, whole.json());
    }

    private static Json fromShortForm(Element parameters) {
        StringJoiner properties = new StringJoiner(",", "{", "}");
        StringJoiner required = new StringJoiner(",", "[", "]");
        parameters.object().forEach((name, parameter) -> {
            properties.add(quoted(name) + ":" + property(parameter));
            if (parameter.get("required").flag(false)
                    && !parameter.get("default").isPresent()) {
                required.add(quoted(name));
            }
        });
        return Json.parse("{\"type\":\"object\",\"properties\":%s,\"required\":%s,\"additionalProperties\":false}"
                .formatted(properties, required));
    }

    private static String property(Element parameter) {
        StringJoiner property = new StringJoiner(",", "{", "}");
        String type = parameter.get("type").text();
        if (TYPES.contains(type)) {
            property.add("\"type\":" + quoted(type));
        } else if (!type.isEmpty()) {
            parameter.get("type").reportUnknown("parameter type", TYPES);
        }
        if (type.equals("array")) {
            // OpenAI refuses an array whose items are not described.
            property.add("\"items\":{}");
        }
        for (String key : List.of("description", "default", "enum")) {
            if (parameter.get(key).isPresent()) {
                property.add(quoted(key) + ":" + parameter.get(key).json());
            }
        }
        return property.toString();
    }
}
