package dev.slotrun.relay.internal.plan;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import com.networknt.schema.Schema;
import com.networknt.schema.SchemaException;
import com.networknt.schema.SchemaLocation;
import com.networknt.schema.SchemaRegistry;
import com.networknt.schema.SchemaRegistryConfig;
import com.networknt.schema.SpecificationVersion;
import com.networknt.schema.path.PathType;
import dev.slotrun.Json;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;

/** A compiled JSON Schema. The library is loaded with the first one, so a plan without schemas never pays for it. */
public final class ValueSchema {
    private static final int MOST_VIOLATIONS_LISTED = 10;

    /** The drafts' own schemas come from the library's jar. Nothing else is loaded, from the network or the disk. */
    private static final Pattern BUILT_IN = Pattern.compile("(https?://json-schema\\.org/|classpath:)draft[\\w/#-]*");

    private static final SchemaRegistry REGISTRY = SchemaRegistry.withDefaultDialect(
            SpecificationVersion.DRAFT_2020_12,
            registry -> registry.schemaLoader(loader -> loader.fetchRemoteResources(false)
                            .allow(iri -> BUILT_IN.matcher(iri.toString()).matches()))
                    .schemaRegistryConfig(SchemaRegistryConfig.builder()
                            .pathType(PathType.JSON_PATH)
                            .locale(Locale.ENGLISH)
                            .build()));

    private final Json source;
    private final Schema schema;

    private ValueSchema(Json source, Schema schema) {
        this.source = source;
        this.schema = schema;
    }

    /**
     * Compiles a schema: draft 2020-12, unless its {@code $schema} names another.
     *
     * @throws IllegalArgumentException if it is no valid schema, or refers to anything outside itself
     */
    public static ValueSchema of(Json source) {
        JsonNode tree = source.as(JsonNode.class);
        try {
            String draft = tree.path("$schema").asText(SpecificationVersion.DRAFT_2020_12.getDialectId());
            Optional<String> wrong = violations(REGISTRY.getSchema(SchemaLocation.of(draft)), tree);
            if (wrong.isPresent()) {
                throw new IllegalArgumentException(wrong.get());
            }
            Schema schema = REGISTRY.getSchema(tree);
            schema.initializeValidators();
            return new ValueSchema(source, schema);
        } catch (SchemaException error) {
            throw new IllegalArgumentException(error.getMessage(), error);
        }
    }

    public Json source() {
        return source;
    }

    /** How the value departs from the schema, if it does. */
    public Optional<String> violations(Json value) {
        try {
            return violations(schema, value.as(JsonNode.class));
        } catch (SchemaException | IllegalArgumentException | ArithmeticException error) {
            return Optional.of("it cannot be checked: " + error.getMessage());
        } catch (StackOverflowError error) {
            return Optional.of(
                    "it cannot be checked: the schema refers to itself without end, or the value is too deep");
        }
    }

    private static Optional<String> violations(Schema schema, JsonNode value) {
        List<String> all = schema.validate(value).stream()
                .map(error -> error.getInstanceLocation() + ": " + error.getMessage())
                .distinct()
                .toList();
        if (all.isEmpty()) {
            return Optional.empty();
        }
        String more =
                all.size() > MOST_VIOLATIONS_LISTED ? "; and " + (all.size() - MOST_VIOLATIONS_LISTED) + " more" : "";
        return Optional.of(all.stream().limit(MOST_VIOLATIONS_LISTED).collect(joining("; ")) + more);
    }
}
