package dev.slotrun.relay.internal.schema;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import com.networknt.schema.Error;
import com.networknt.schema.ExecutionConfig;
import com.networknt.schema.OutputFormat;
import com.networknt.schema.Schema;
import com.networknt.schema.SchemaException;
import com.networknt.schema.SchemaLocation;
import com.networknt.schema.SchemaRegistry;
import com.networknt.schema.SchemaRegistryConfig;
import com.networknt.schema.SpecificationVersion;
import com.networknt.schema.path.PathType;
import com.networknt.schema.regex.RegularExpressionFactory;
import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import dev.slotrun.base.Tab;
import dev.slotrun.relay.internal.text.JsonView;
import dev.slotrun.relay.spi.Relay;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.regex.Pattern;

/** A compiled JSON Schema. The library is loaded with the first one, so a plan without schemas never pays for it. */
public final class ValueSchema {
    private static final int MOST_VIOLATIONS_LISTED = 10;
    private static final int LONGEST_VIOLATION = 10_000;
    private static final String STOPPED = "it cannot be checked: the check was stopped";
    private static final String TOO_DEEP = "the schema refers to itself without end, or the value is too deep";

    /** The drafts' own schemas come from the library's jar. Nothing else is loaded, from the network or the disk. */
    private static final Pattern BUILT_IN = Pattern.compile("(https?://json-schema\\.org/|classpath:)draft[\\w/#-]*");

    private static final SchemaRegistry CURRENT = registry(source -> EcmaPattern.of(source, false));
    private static final SchemaRegistry FIRST = registry(JavaPatterns::of);

    /** A virtual thread that computes never gives way, so a few long checks on those would hold up every run. */
    private static final ExecutorService CHECKERS = Executors.newCachedThreadPool(
            Thread.ofPlatform().daemon().name("slotrun-schema").factory());

    private final Json source;
    private final Schema schema;
    private final boolean assertsFormats;
    private final Appetite appetite;

    private ValueSchema(Json source, Schema schema, boolean assertsFormats) {
        this.source = source;
        this.schema = schema;
        this.assertsFormats = assertsFormats;
        appetite = Appetite.of(schema.getSchemaNode());
    }

    /**
     * Compiles a schema: draft 2020-12, unless its {@code $schema} names another.
     *
     * @param rules under the first, patterns are Java's, and the draft decides whether formats are asserted
     * @throws IllegalArgumentException if it is no valid schema, or refers to anything outside itself
     */
    public static ValueSchema of(Json source, Relay.Rules rules) {
        boolean isCurrent = rules != Relay.Rules.FIRST;
        SchemaRegistry registry = isCurrent ? CURRENT : FIRST;
        try {
            var view = new JsonView(source);
            JsonNode tree = new ViewNodes(view, () -> {}).at(0).deepCopy();
            String draft = tree.path("$schema").asText(SpecificationVersion.DRAFT_2020_12.getDialectId());
            Optional<String> wrong =
                    violations(registry.getSchema(SchemaLocation.of(draft)), view, false, new Cancellation());
            if (wrong.isPresent()) {
                throw new IllegalArgumentException(wrong.get());
            }
            Schema schema = registry.getSchema(tree);
            schema.initializeValidators();
            return new ValueSchema(source, schema, isCurrent);
        } catch (SchemaException error) {
            throw new IllegalArgumentException(error.getMessage(), error);
        } catch (StackOverflowError error) {
            throw new IllegalArgumentException("it is nested too deeply", error);
        }
    }

    public Json source() {
        return source;
    }

    /**
     * How the value departs from the schema, if it does. Once {@code stop} is cancelled, it soon says that it could
     * not be checked.
     *
     * @param onStart runs when the wait for memory is over
     * @throws dev.slotrun.base.Budget.Exhausted if this thread's tab has no room for the check
     */
    public Optional<String> violations(Json value, Cancellation stop, Runnable onStart) {
        return Tab.briefly(() -> {
            var view = new JsonView(value);
            Tab.add(appetite.bytesFor(view, value.size()));
            onStart.run();
            Future<Optional<String>> verdict = CHECKERS.submit(() -> violations(schema, view, assertsFormats, stop));
            // Java's engine cannot be stopped while it reads no character, and the run must not wait for that.
            try (var _ = stop.onCancel(() -> verdict.cancel(false))) {
                return verdict.get();
            } catch (CancellationException stopped) {
                return Optional.of(STOPPED);
            } catch (InterruptedException error) {
                verdict.cancel(true);
                Thread.currentThread().interrupt();
                return Optional.of(STOPPED);
            } catch (ExecutionException error) {
                throw new IllegalStateException("checking a value failed", error.getCause());
            }
        });
    }

    private static SchemaRegistry registry(RegularExpressionFactory patterns) {
        return SchemaRegistry.withDefaultDialect(
                SpecificationVersion.DRAFT_2020_12,
                registry -> registry.dialectRegistry(new Dialects())
                        .schemaLoader(loader -> loader.fetchRemoteResources(false)
                                .allow(iri -> BUILT_IN.matcher(iri.toString()).matches()))
                        .schemaRegistryConfig(SchemaRegistryConfig.builder()
                                .pathType(PathType.JSON_PATH)
                                .locale(Locale.ENGLISH)
                                .regularExpressionFactory(patterns)
                                .build()));
    }

    private static Optional<String> violations(Schema schema, JsonView value, boolean formats, Cancellation stop) {
        var check = new Evaluation(
                ExecutionConfig.builder()
                        .locale(Locale.ENGLISH)
                        .formatAssertionsEnabled(formats ? Boolean.TRUE : null)
                        .build(),
                stop);
        try (var _ = stop.onCancel(check::end)) {
            ScopedValue.where(Evaluation.CURRENT, check)
                    .call(() ->
                            schema.validate(check, new ViewNodes(value, check::proceed).at(0), OutputFormat.DEFAULT));
        } catch (SchemaException | IllegalArgumentException | ArithmeticException error) {
            if (check.verdict().size() < Evaluation.MOST_ERRORS) {
                return Optional.of("it cannot be checked: " + error.getMessage());
            }
        } catch (StackOverflowError error) {
            return Optional.of("it cannot be checked: " + TOO_DEEP);
        }
        return check.verdict().isEmpty() ? Optional.empty() : Optional.of(listed(check.verdict()));
    }

    private static String listed(List<Error> errors) {
        List<String> all = errors.stream()
                .limit(Evaluation.MOST_ERRORS)
                .map(ValueSchema::describe)
                .distinct()
                .toList();
        int unlisted = all.size() - MOST_VIOLATIONS_LISTED;
        String more = errors.size() >= Evaluation.MOST_ERRORS
                ? "; and many more"
                : unlisted > 0 ? "; and " + unlisted + " more" : "";
        return all.stream().limit(MOST_VIOLATIONS_LISTED).collect(joining("; ")) + more;
    }

    private static String describe(Error error) {
        String text = error.getInstanceLocation() + ": " + error.getMessage();
        return text.length() > LONGEST_VIOLATION ? text.substring(0, LONGEST_VIOLATION) + "..." : text;
    }
}
