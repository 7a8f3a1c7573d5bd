package dev.slotrun.e2b.internal.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.slotrun.base.StrictJson;
import dev.slotrun.base.Tab;
import dev.slotrun.http.Exchange;
import java.io.IOException;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.time.Instant;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** JSON, and the random names and secrets of the protocol. */
public final class Wire {
    public static final int MAX_BODY_BYTES = 32 << 20;

    /** As text, as a message, and as the request to the agent. */
    private static final int COPIES_OF_A_BODY = 5;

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

    /** Keys and values in turn. A key whose value is null is left out. */
    public static Map<String, Object> object(@Nullable Object... keysAndValues) {
        Map<String, Object> object = new LinkedHashMap<>();
        for (int i = 0; i < keysAndValues.length; i += 2) {
            Object value = keysAndValues[i + 1];
            if (value != null) {
                object.put(String.valueOf(keysAndValues[i]), value);
            }
        }
        return object;
    }

    public static byte[] bytes(Object value) {
        try {
            return JSON.writeValueAsBytes(value);
        } catch (JsonProcessingException error) {
            throw new IllegalArgumentException(error);
        }
    }

    public static byte[] body(Exchange exchange, int limit) {
        return exchange.body(limit, COPIES_OF_A_BODY);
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
