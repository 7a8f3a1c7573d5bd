package dev.slotrun.relay;

import dev.slotrun.Json;
import dev.slotrun.base.JsonText;
import dev.slotrun.relay.internal.text.JsonView;
import dev.slotrun.relay.internal.text.ValueText;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What a function's trigger says of it. Any text may be empty. */
public record Signature(String description, List<Input> inputs) {
    public static final String WHOLE_INPUT = "INPUT";
    public static final List<String> TYPES = List.of("string", "number", "integer", "boolean", "object", "array");
    private static final int LARGEST_EXAMPLE = 4096;

    /**
     * A field of the input, or all of it if it is named {@code INPUT}.
     *
     * @param choices the texts that it may have; empty if any will do
     * @param isChecked false if it only describes
     */
    public record Input(
            String name, String type, boolean required, String description, List<String> choices, boolean isChecked) {
        /** AgentWorks' rule, by which an integer may be written as a string, and a required string may not be blank. */
        private Optional<String> faultOf(JsonView view, int at) {
            char kind = view.kind(at);
            boolean isNumber = kind == '-' || Character.isDigit(kind);
            String text = kind == '"'
                    ? view.text(at)
                    : isNumber ? ValueText.plain(view.literal(at)) : kind == 't' || kind == 'f' ? view.literal(at) : "";
            boolean fits = switch (type) {
                case "string" -> kind == '"';
                case "number" -> isNumber;
                case "integer" -> (isNumber || kind == '"') && text.strip().matches("[+-]?[0-9]+");
                case "boolean" -> kind == 't' || kind == 'f';
                case "object" -> kind == '{';
                case "array" -> kind == '[';
                default -> true;
            };
            if (!fits) {
                return Optional.of("must be %s %s, and is %s"
                        .formatted(
                                "aeiou".indexOf(type.charAt(0)) < 0 ? "a" : "an",
                                type,
                                isNumber && type.equals("integer") ? "not whole" : view.typeOf(at)));
            }
            if (required && type.equals("string") && text.isBlank()) {
                return Optional.of("must not be empty");
            }
            return choices.isEmpty() || choices.contains(type.equals("integer") ? text.strip() : text)
                    ? Optional.empty()
                    : Optional.of("must be one of " + String.join(", ", choices));
        }
    }

    /** A sentence for each declared field that this object lacks, or has in another form. It may have others. */
    List<String> faultsOf(Json object) {
        Map<String, Integer> places = new HashMap<>();
        inputs.stream().filter(Input::isChecked).forEach(input -> places.put(input.name(), JsonView.NONE));
        if (places.isEmpty()) {
            return List.of();
        }
        JsonView view = new JsonView(object);
        for (int key = view.first(0); key != JsonView.NONE; key = view.next(view.valueOf(key))) {
            places.replace(view.text(key), view.valueOf(key));
        }
        List<String> faults = new ArrayList<>();
        for (Input input : inputs.stream().filter(Input::isChecked).toList()) {
            int at = places.getOrDefault(input.name(), JsonView.NONE);
            if (at != JsonView.NONE) {
                input.faultOf(view, at).ifPresent(fault -> faults.add("input %s %s".formatted(input.name(), fault)));
            } else if (input.required()) {
                faults.add("missing required input " + input.name());
            }
        }
        return faults;
    }

    /** A JSON Schema of the input. The sample's fields stand in for those that are not declared. */
    public Map<String, Object> schema(Json sample) {
        Map<String, Object> fields = new LinkedHashMap<>();
        List<String> required = new ArrayList<>();
        JsonView view = new JsonView(sample);
        boolean isExample = view.kind(0) == '{' && sample.size() <= LARGEST_EXAMPLE;
        for (int key = isExample ? view.first(0) : JsonView.NONE;
                key != JsonView.NONE;
                key = view.next(view.valueOf(key))) {
            fields.put(view.text(key), JsonText.object("examples", List.of(view.json(view.valueOf(key)))));
        }
        for (Input input : inputs) {
            if (!input.name().equals(WHOLE_INPUT)) {
                Map<String, Object> field =
                        TYPES.contains(input.type()) ? JsonText.object("type", input.type()) : JsonText.object();
                if (!input.description().isEmpty()) {
                    field.put("description", input.description());
                }
                if (input.type().equals("string") && !input.choices().isEmpty()) {
                    field.put("enum", input.choices());
                }
                fields.put(input.name(), field);
                if (input.required() && !required.contains(input.name())) {
                    required.add(input.name());
                }
            }
        }
        return JsonText.object("type", "object", "properties", fields, "required", required);
    }
}
