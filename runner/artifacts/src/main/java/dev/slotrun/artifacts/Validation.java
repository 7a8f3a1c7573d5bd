package dev.slotrun.artifacts;

import dev.slotrun.artifacts.internal.live.Matching;
import java.util.List;
import java.util.Map;

/**
 * What came of a round trip.
 *
 * @param issues by environment
 * @param uncompared the environments whose original is no lone JSON object, so that only their exports were compared
 */
public record Validation(Map<String, List<Issue>> issues, List<String> uncompared, List<LoadReport.Failure> failed) {

    /**
     * One kind of difference in one field of an entity's records.
     *
     * @param field empty if it is about the whole entity
     * @param nonEmptyCount for a dropped field, how many records had a value there
     * @param benignReshape for a dropped field, whether it was an object whose keys became fields
     */
    public record Issue(
            String entity,
            String field,
            Type type,
            String detail,
            Phase phase,
            int nonEmptyCount,
            boolean benignReshape) {

        public boolean isCritical() {
            return phase == Phase.IDEMPOTENCY
                    || switch (type) {
                        case COUNT_MISMATCH, VALUE_MISMATCH -> true;
                        case ADDED_FIELD, TYPE_COERCION -> false;
                        case DROPPED_FIELD -> nonEmptyCount > 0 && !benignReshape;
                    };
        }
    }

    /** In the order in which one field's issues are listed. */
    public enum Type {
        ADDED_FIELD,
        COUNT_MISMATCH,
        DROPPED_FIELD,
        TYPE_COERCION,
        VALUE_MISMATCH
    }

    /** The first two lie between the original and the first export, and the last between the exports. */
    public enum Phase {
        LOAD,
        EXPORT,
        IDEMPOTENCY
    }

    public boolean isCompatible() {
        return issues.keySet().stream().allMatch(this::isCompatible);
    }

    /** Its round trip was finished, with no critical issue. */
    public boolean isCompatible(String environment) {
        return issues.containsKey(environment)
                && issues.get(environment).stream().noneMatch(Issue::isCritical)
                && failed.stream()
                        .noneMatch(failure -> failure.environment().equals(environment)
                                || failure.method().equals(Matching.CARD));
    }
}
