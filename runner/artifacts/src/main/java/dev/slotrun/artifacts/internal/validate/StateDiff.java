package dev.slotrun.artifacts.internal.validate;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.slotrun.artifacts.Validation;
import dev.slotrun.artifacts.Validation.Issue;
import dev.slotrun.artifacts.Validation.Phase;
import dev.slotrun.staging.PlainPaths;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Supplier;

/** The differences between two states, each of which maps entities to lists of records. */
public final class StateDiff {
    private static final List<String> ID_FIELDS = List.of("id", "Id", "ID", "email_id", "ts", "name");
    private static final int LONGEST_SAMPLE = 100;

    /** The share of a dropped object's keys that must have become fields. */
    private static final double RESHAPED = 0.6;

    private final boolean betweenExports;
    private final String earlierName;
    private final String laterName;
    private final SortedMap<Key, Tally> tallies = new TreeMap<>(Comparator.comparing(Key::entity, PlainPaths.ORDER)
            .thenComparing(Key::field, PlainPaths.ORDER)
            .thenComparing(Key::type));

    private record Key(String entity, String field, Validation.Type type) {}

    /** How often something differed, and how it did the first time. */
    private static final class Tally {
        final String example;
        final Set<String> keysOfObjects = new HashSet<>();
        int count;
        int nonEmpty;

        Tally(String example) {
            this.example = example;
        }
    }

    private StateDiff(boolean betweenExports) {
        this.betweenExports = betweenExports;
        this.earlierName = betweenExports ? "export 1" : "the original";
        this.laterName = betweenExports ? "export 2" : "export 1";
    }

    /** Sorts the lists of both states in place. */
    public static List<Issue> between(JsonNode earlier, JsonNode later, boolean betweenExports) {
        sortLists(earlier);
        sortLists(later);
        StateDiff diff = new StateDiff(betweenExports);
        JsonNode none = JsonNodeFactory.instance.arrayNode();
        for (String entity : fieldsOf(earlier, later)) {
            diff.compare(
                    entity,
                    Objects.requireNonNullElse(earlier.get(entity), none),
                    Objects.requireNonNullElse(later.get(entity), none));
        }
        return diff.tallies.entrySet().stream()
                .map(found -> diff.issue(found.getKey(), found.getValue()))
                .toList();
    }

    private void compare(String entity, JsonNode earlier, JsonNode later) {
        if (!earlier.isArray() || !later.isArray()) {
            if (!type(earlier).equals(type(later))) {
                note(entity, "", Validation.Type.TYPE_COERCION, () -> type(earlier) + " became " + type(later));
            }
            return;
        }
        if (earlier.size() != later.size()) {
            note(
                    entity,
                    "",
                    Validation.Type.COUNT_MISMATCH,
                    () -> "%s has %d records, and %s has %d"
                            .formatted(earlierName, earlier.size(), laterName, later.size()));
        }
        JsonNode first = (earlier.isEmpty() ? later : earlier).path(0);
        Optional<String> idField = ID_FIELDS.stream().filter(first::has).findFirst();
        Map<List<String>, JsonNode> partners = byIdentity(later, idField);
        byIdentity(earlier, idField).forEach((identity, record) -> {
            JsonNode partner = partners.get(identity);
            if (partner != null) {
                fieldsOf(record, partner)
                        .forEach(field -> compare(entity, field, record.path(field), partner.path(field)));
            }
        });
    }

    private void compare(String entity, String field, JsonNode was, JsonNode is) {
        if (was.isMissingNode()) {
            note(entity, field, Validation.Type.ADDED_FIELD, () -> "only " + laterName + " has it");
        } else if (is.isMissingNode()) {
            Tally dropped = note(entity, field, Validation.Type.DROPPED_FIELD, () -> "only " + earlierName + " has it");
            dropped.nonEmpty += Likeness.isEmpty(was) ? 0 : 1;
            was.fieldNames().forEachRemaining(dropped.keysOfObjects::add);
        } else if (!Likeness.keeps(was, is)) {
            if (is.isNull() || type(was).equals(type(is))) {
                note(entity, field, Validation.Type.VALUE_MISMATCH, () -> sample(was) + " became " + sample(is));
            } else {
                note(
                        entity,
                        field,
                        Validation.Type.TYPE_COERCION,
                        () -> "the %s %s became the %s %s".formatted(type(was), sample(was), type(is), sample(is)));
            }
        }
    }

    private Tally note(String entity, String field, Validation.Type type, Supplier<String> example) {
        Tally tally = tallies.computeIfAbsent(new Key(entity, field, type), _ -> new Tally(example.get()));
        tally.count++;
        return tally;
    }

    private Issue issue(Key key, Tally tally) {
        long becameFields = tally.keysOfObjects.stream()
                .filter(name -> tallies.containsKey(new Key(key.entity(), name, Validation.Type.ADDED_FIELD)))
                .count();
        String records =
                key.field().isEmpty() ? "" : " (%d %s)".formatted(tally.count, tally.count == 1 ? "record" : "records");
        return new Issue(
                key.entity(),
                key.field(),
                key.type(),
                tally.example + records,
                betweenExports
                        ? Phase.IDEMPOTENCY
                        : key.type() == Validation.Type.ADDED_FIELD ? Phase.EXPORT : Phase.LOAD,
                tally.nonEmpty,
                becameFields > 0 && becameFields >= RESHAPED * tally.keysOfObjects.size());
    }

    /** Of records with one identity, the last counts. */
    private static Map<List<String>, JsonNode> byIdentity(JsonNode records, Optional<String> idField) {
        Map<List<String>, JsonNode> found = new LinkedHashMap<>();
        for (int at = 0; at < records.size(); at++) {
            JsonNode record = records.get(at);
            if (record.isObject()) {
                String id = idField.map(record::get).map(StateDiff::text).orElse(Integer.toString(at));
                found.put(
                        record.hasNonNull("entity_id") ? List.of(text(record.get("entity_id")), id) : List.of(id),
                        record);
            }
        }
        return found;
    }

    private static void sortLists(JsonNode value) {
        for (JsonNode child : value) {
            sortLists(child);
        }
        if (value instanceof ArrayNode list
                && !list.isEmpty()
                && list.valueStream().allMatch(JsonNode::isObject)) {
            JsonNode first = list.get(0);
            String field = first.has("id") || first.isEmpty()
                    ? "id"
                    : first.fieldNames().next();
            List<JsonNode> sorted = list.valueStream()
                    .map(record -> Map.entry(text(record.path(field)), record))
                    .sorted(Map.Entry.comparingByKey(PlainPaths.ORDER))
                    .map(Map.Entry::getValue)
                    .toList();
            list.removeAll().addAll(sorted);
        }
    }

    private static Set<String> fieldsOf(JsonNode one, JsonNode other) {
        Set<String> names = new HashSet<>();
        one.fieldNames().forEachRemaining(names::add);
        other.fieldNames().forEachRemaining(names::add);
        return names;
    }

    /** However a fraction was spelled, it has one text. */
    private static String text(JsonNode value) {
        return value.isFloatingPointNumber()
                ? Double.toString(value.doubleValue())
                : value.isContainerNode() ? value.toString() : value.asText();
    }

    /** Whole numbers and fractions are two types, as they are for agentenv's validator. */
    private static String type(JsonNode value) {
        return value.isIntegralNumber() ? "integer" : value.getNodeType().name().toLowerCase(Locale.ROOT);
    }

    private static String sample(JsonNode value) {
        String json = value.toString();
        return json.codePointCount(0, json.length()) <= LONGEST_SAMPLE
                ? json
                : json.substring(0, json.offsetByCodePoints(0, LONGEST_SAMPLE)) + "...";
    }
}
