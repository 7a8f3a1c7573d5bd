package dev.slotrun.models.internal.transport;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.models.ModelException;

/** Takes one answer. A server that was asked for a stream may still send it whole. */
public interface Receiver {
    /** In bytes, for a whole answer, for one event, and for the message that the events add up to. */
    int LONGEST_REPLY = 4 << 20;

    /** False if it is not a reply of this protocol. */
    boolean whole(JsonNode body);

    /** False after the last. */
    boolean event(JsonNode event);

    static ModelException tooLong(int limit) {
        return new ModelException(
                ModelException.Kind.REJECTED,
                "the reply is over the limit of %d bytes; it must be shorter".formatted(limit));
    }
}
