package dev.slotrun.relay;

import dev.slotrun.Json;
import dev.slotrun.base.JsonText;
import dev.slotrun.relay.internal.text.JsonView;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What a function's trigger says of it. Any text may be empty. */
public record Signature(String description, List<Input> inputs) {
    private static final List<String> TYPES = List.of("string", "number", "integer", "boolean", "object", "array");
    private static final int LARGEST_EXAMPLE = 4096;

    /** A field of the input, or all of it if it is named {@code INPUT}. */
    public record Input(String name, String type, boolean required, String description) {}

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
            if (!input.name().equals("INPUT")) {
                Map<String, Object> field =
                        TYPES.contains(input.type()) ? JsonText.object("type", input.type()) : JsonText.object();
                if (!input.description().isEmpty()) {
                    field.put("description", input.description());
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
