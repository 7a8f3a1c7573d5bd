package dev.slotrun.e2b.internal.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.slotrun.base.StrictJson;
import dev.slotrun.base.Tab;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Fields;
import java.io.IOException;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.time.Instant;
import java.util.HexFormat;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** JSON, and the random names and secrets of the protocol. */
public final class Wire {
    public static final int MAX_BODY_BYTES = 32 << 20;

    /** A sandbox's record stays in memory for as long as the sandbox does. */
    private static final int MAX_SETTINGS_BYTES = 256 << 10;

    private static final int MAX_SETTINGS_PARTS = 4096;

    /** As text, as a message, and as the request to the agent. */
    public static final int COPIES_OF_A_BODY = 5;

    /**
     * A string may be as long as its body or frame. Numbers and names keep Jackson's limits, since a tree parses a number
     * in quadratic time, and only the parser with a table of names refuses what is not UTF-8.
     */
    public static final ObjectMapper JSON = new ObjectMapper(StrictJson.FACTORY
                    .rebuild()
                    .streamReadConstraints(StrictJson.FACTORY
                            .streamReadConstraints()
                            .rebuild()
                            .maxNumberLength(StreamReadConstraints.DEFAULT_MAX_NUM_LEN)
                            .maxNameLength(StreamReadConstraints.DEFAULT_MAX_NAME_LEN)
                            .build())
                    .enable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
                    .build())
            .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

    private static final SecureRandom RANDOM = new SecureRandom();

    private Wire() {}

    public static byte[] bytes(Object value) {
        try {
            return JSON.writeValueAsBytes(value);
        } catch (JsonProcessingException error) {
            throw new IllegalArgumentException(error);
        }
    }

    public static String text(Object value) {
        return new String(bytes(value), UTF_8);
    }

    public static byte[] body(Exchange exchange) {
        return exchange.body(MAX_BODY_BYTES, COPIES_OF_A_BODY);
    }

    public static Fields fields(Exchange exchange) {
        byte[] json = exchange.body(MAX_SETTINGS_BYTES, COPIES_OF_A_BODY);
        if (Parts.ofJson(json, json.length) > MAX_SETTINGS_PARTS) {
            throw Refusals.of(
                    "too_large", "the body has more than " + MAX_SETTINGS_PARTS + " names and values; send fewer");
        }
        return parse(json);
    }

    /** For a body that may hold a long text. */
    public static Fields largeFields(Exchange exchange) {
        byte[] json = body(exchange);
        Tab.add(Parts.HEAP_A_PART * Parts.ofJson(json, json.length));
        return parse(json);
    }

    private static Fields parse(byte[] json) {
        try (JsonParser in = JSON.createParser(json)) {
            return switch (in.nextToken() == null ? null : JSON.readValue(in, Object.class)) {
                case null -> new Fields(Map.of(), "");
                case Map<?, ?> object -> new Fields(object, "");
                default -> throw Refusals.invalid("the body must be a JSON object");
            };
        } catch (IOException error) {
            String cause = error instanceof JsonProcessingException own ? own.getOriginalMessage() : "" + error;
            throw Refusals.invalid("the body is not JSON: " + cause);
        }
    }

    public static Map<String, String> variables(Fields body, String name) {
        Map<String, String> variables = body.object(name).asTexts();
        variables.forEach((key, value) -> {
            if (key.isEmpty() || key.contains("=") || (key + value).contains("\0")) {
                throw Refusals.invalid(
                        "%s: the variable '%s' has = in its name, no name or a NUL".formatted(name, key));
            }
        });
        return variables;
    }

    public static void reply(Exchange exchange, int status, Object value) throws IOException {
        byte[] json = bytes(value);
        Tab.addToFinish(json.length);
        exchange.sendJson(status, json);
    }

    public static String time(long millis) {
        return Instant.ofEpochMilli(millis).toString();
    }

    public static String randomHex(int bytes) {
        byte[] random = new byte[bytes];
        RANDOM.nextBytes(random);
        return HexFormat.of().formatHex(random);
    }

    public static boolean sameSecret(String expected, @Nullable String given) {
        return given != null && MessageDigest.isEqual(expected.getBytes(UTF_8), given.getBytes(UTF_8));
    }
}
