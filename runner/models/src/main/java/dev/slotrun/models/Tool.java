package dev.slotrun.models;

import dev.slotrun.Json;

/** Something that a model may call. Its parameters are a JSON Schema. */
public record Tool(String name, String description, Json parameters) {

    /** The arguments are the model's own text, which need not be JSON. */
    public record Call(String id, String name, String arguments) {}

    public record Answer(Call call, String text, boolean failed) {}
}
