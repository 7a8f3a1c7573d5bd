package dev.slotrun.relay.internal.schema;

import com.networknt.schema.ExecutionContext;
import com.networknt.schema.SchemaContext;
import com.networknt.schema.SchemaRegistry;
import com.networknt.schema.dialect.DefaultDialectRegistry;
import com.networknt.schema.dialect.Dialect;
import com.networknt.schema.dialect.DialectRegistry;
import com.networknt.schema.format.Format;
import com.networknt.schema.keyword.AnnotationKeyword;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The drafts of JSON Schema, without the library's ways of using memory or time that nothing could stop. */
final class Dialects implements DialectRegistry {
    /** The library's own inventions, which would refuse what other validators accept. */
    private static final Set<String> NOT_STANDARD =
            Set.of("alpha", "alphanumeric", "color", "ip-address", "phone", "style", "utc-millisec");

    /** These are read in one pass, and may hold a whole file as a data: address. */
    private static final Set<String> OF_ANY_LENGTH = Set.of("uri", "uri-reference", "iri", "iri-reference");

    private static final int LONGEST_FORMATTED = 2048;

    private final Map<String, Dialect> bounded = new ConcurrentHashMap<>();

    @Override
    public Dialect getDialect(String id, SchemaRegistry registry) {
        Dialect standard = DefaultDialectRegistry.getInstance().getDialect(id, registry);
        return bounded.computeIfAbsent(
                standard.getId(),
                _ -> Dialect.builder(standard)
                        // The default remembers each name for good, and logs it.
                        .unknownKeywordFactory((name, _) -> new AnnotationKeyword(name))
                        .keywords(List.of(Equality.values()))
                        .formats(formats -> {
                            formats.keySet().removeAll(NOT_STANDARD);
                            formats.replaceAll(
                                    (name, format) -> OF_ANY_LENGTH.contains(name) ? format : new Brief(format));
                        })
                        .build());
    }

    private record Brief(Format format) implements Format {
        @Override
        public String getName() {
            return format.getName();
        }

        @Override
        public String getMessageKey() {
            return format.getMessageKey();
        }

        @Override
        public boolean matches(ExecutionContext check, SchemaContext context, String text) {
            return text.length() <= LONGEST_FORMATTED && format.matches(check, context, text);
        }
    }
}
