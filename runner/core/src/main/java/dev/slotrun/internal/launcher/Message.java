package dev.slotrun.internal.launcher;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** A JSON object that the launcher sent. */
public record Message(Map<String, Object> fields) {

    public String event() {
        return text("event");
    }

    /** Empty if absent. */
    public String text(String key) {
        return (String) fields.getOrDefault(key, "");
    }

    public int number(String key) {
        return ((Number) Objects.requireNonNull(fields.get(key), key)).intValue();
    }

    public long size(String key) {
        return ((Number) Objects.requireNonNull(fields.get(key), key)).longValue();
    }

    @SuppressWarnings("unchecked")
    public Message object(String key) {
        return new Message((Map<String, Object>) Objects.requireNonNull(fields.get(key), key));
    }

    public boolean flag(String key) {
        return Boolean.TRUE.equals(fields.get(key));
    }

    public List<String> texts(String key) {
        return ((List<?>) fields.getOrDefault(key, List.of()))
                .stream().map(String::valueOf).toList();
    }

    /** Returns this, unless it is a refusal. */
    public Message orThrow() {
        if (!event().equals("refused")) {
            return this;
        }
        Reason reason = switch (text("reason")) {
            case "invalid" -> Reason.INVALID;
            case "unavailable" -> Reason.UNAVAILABLE;
            case "unreachable" -> Reason.UNREACHABLE;
            default -> Reason.START_FAILED;
        };
        throw new RunnerException(reason, text("message"));
    }
}
