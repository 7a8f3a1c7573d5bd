package dev.slotrun.relay.internal.schema;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import com.networknt.schema.ExecutionContext;
import com.networknt.schema.Schema;
import com.networknt.schema.SchemaContext;
import com.networknt.schema.SchemaLocation;
import com.networknt.schema.keyword.BaseKeywordValidator;
import com.networknt.schema.keyword.Keyword;
import com.networknt.schema.keyword.KeywordType;
import com.networknt.schema.keyword.KeywordValidator;
import com.networknt.schema.path.NodePath;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** The keywords that compare values. The library's own copy a whole array to do that. */
enum Equality implements Keyword {
    ENUM(KeywordType.ENUM),
    UNIQUE_ITEMS(KeywordType.UNIQUE_ITEMS);

    private final KeywordType type;

    Equality(KeywordType type) {
        this.type = type;
    }

    @Override
    public String getValue() {
        return type.getValue();
    }

    @Override
    public KeywordValidator newValidator(SchemaLocation place, JsonNode setting, Schema parent, SchemaContext context) {
        Predicate<JsonNode> fits = switch (this) {
            case ENUM -> isAmong(setting);
            case UNIQUE_ITEMS ->
                node -> !(setting.booleanValue() && node instanceof ViewNodes.Array array && hasTwins(array));
        };
        String choices = setting.valueStream().map(JsonNode::toString).collect(joining(", ", "[", "]"));
        return new BaseKeywordValidator(type, setting, place, parent, context) {
            @Override
            public void validate(ExecutionContext check, JsonNode node, JsonNode root, NodePath location) {
                if (!fits.test(node)) {
                    check.addError(error().instanceLocation(location)
                            .evaluationPath(check.getEvaluationPath())
                            .locale(check.getExecutionConfig().getLocale())
                            .arguments(choices)
                            .build());
                }
            }
        };
    }

    private static Predicate<JsonNode> isAmong(JsonNode choices) {
        Map<Integer, List<JsonNode>> byHash = choices.valueStream().collect(Collectors.groupingBy(Equality::hash));
        return node -> byHash.getOrDefault(hash(node), List.of()).stream().anyMatch(choice -> same(choice, node));
    }

    /** Sorts ever longer starts of the array by hash, so that the widest arrays, which must repeat, end early. */
    private static boolean hasTwins(ViewNodes.Array array) {
        for (int count = 0; count < array.size(); ) {
            count = (int) Math.min(array.size(), Math.max(4096, 4L * count));
            long[] hashed = new long[count];
            Arrays.setAll(hashed, index -> (long) hash(array.get(index)) << 32 | array.offsetOf(index));
            Arrays.sort(hashed);
            for (int one = 0; one < count; one++) {
                for (int other = one + 1; other < count && hashed[one] >> 32 == hashed[other] >> 32; other++) {
                    if (same(array.itemAt((int) hashed[one]), array.itemAt((int) hashed[other]))) {
                        return true;
                    }
                }
            }
        }
        return false;
    }

    private static boolean same(JsonNode one, JsonNode other) {
        return one.equals(
                (a, b) -> a.isNumber() && b.isNumber()
                        ? a.decimalValue().compareTo(b.decimalValue())
                        : a.equals(b) ? 0 : 1,
                other);
    }

    private static int hash(JsonNode node) {
        int hash = 0;
        if (node.isObject()) {
            for (Map.Entry<String, JsonNode> member : node.properties()) {
                hash += mix(31 * member.getKey().hashCode() + hash(member.getValue()));
            }
        } else if (node.isArray()) {
            for (JsonNode item : node) {
                hash = mix(hash + 1) + hash(item);
            }
        } else {
            hash = node.isNumber() ? node.decimalValue().stripTrailingZeros().hashCode() : node.hashCode();
        }
        return mix(hash);
    }

    private static int mix(int hash) {
        int spread = hash * 0x9E3779B1;
        return spread ^ spread >>> 15;
    }
}
