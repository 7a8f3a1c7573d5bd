package dev.slotrun.models.internal.codec;

import dev.slotrun.Json;
import dev.slotrun.models.Tool;
import java.util.List;

/**
 * A finished message of the model.
 *
 * @param json as it came, but for what its own provider would refuse in a history
 */
public record Message(Json json, String text, List<Tool.Call> calls) {
    private static final String THINKING_ENDS = "</think>";

    /** The text, less the reasoning that some servers leave at its start. */
    public String answer() {
        int end = text.stripLeading().startsWith("<think>") ? text.indexOf(THINKING_ENDS) : -1;
        return end < 0 ? text : text.substring(end + THINKING_ENDS.length()).stripLeading();
    }

    public boolean isEmpty() {
        return text.isBlank() && calls.isEmpty();
    }
}
