package dev.slotrun.artifacts.internal.validate;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.slotrun.artifacts.internal.live.CallFailed;
import dev.slotrun.artifacts.internal.live.Service;
import java.io.ByteArrayInputStream;
import java.io.CharConversionException;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;

/** Reads a service's state, from a file or from the service. No digit of a number is lost. */
public final class States {
    /** A tree of small values takes many times its text, and two are compared at a time. */
    static final int LARGEST_BYTES =
            (int) Math.min(1 << 30, Runtime.getRuntime().maxMemory() / 32);

    private static final Duration GET_TIMEOUT = Duration.ofSeconds(30);
    private static final Duration EXPORT_STATE_TIMEOUT = Duration.ofSeconds(60);
    private static final JsonMapper JSON = JsonMapper.builder(JsonFactory.builder()
                    .streamReadConstraints(StreamReadConstraints.builder()
                            .maxStringLength(LARGEST_BYTES)
                            .build())
                    .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS) // as Python writes and reads them
                    .disable(JsonWriteFeature.WRITE_NAN_AS_STRINGS)
                    .build())
            .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS, DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
            .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
            .build();

    private States() {}

    /** Empty unless it is a JSON object. */
    public static Optional<JsonNode> read(InputStream content) throws IOException {
        try (content) {
            return Optional.of(JSON.readTree(content)).filter(JsonNode::isObject);
        } catch (JsonProcessingException | CharConversionException _) {
            return Optional.empty();
        }
    }

    /** In fixed memory. JSON Lines start as an object, and are none. */
    static boolean isOneObject(InputStream content) throws IOException {
        try (content;
                var parser = JSON.createParser(content)) {
            return parser.nextToken() == JsonToken.START_OBJECT
                    && parser.skipChildren().nextToken() == null;
        } catch (JsonProcessingException | CharConversionException _) {
            return false;
        }
    }

    /** As JSON text. A timeout counts only if it is longer than the usual one. */
    static byte[] export(Service service, Duration atLeast) throws CallFailed, IOException {
        if (service.legacy() == null) {
            JsonNode reply = object(Service.GET, service.get(longer(GET_TIMEOUT, atLeast), LARGEST_BYTES));
            if (reply.hasNonNull("error") || !reply.path("result").isObject()) {
                Service.requireResult(Service.GET, JSON.convertValue(reply, Map.class));
            }
            JsonNode part = reply.path("result").path("parts").path(0);
            if (part.isMissingNode()) {
                return "{}".getBytes(UTF_8);
            } else if (part.path("kind").asText("data").equals("data")) {
                if (!part.path("data").isObject()) {
                    throw CallFailed.badReply(Service.GET, "the data of its first part is not an object");
                }
                return JSON.writeValueAsBytes(part.get("data"));
            }
        }
        byte[] state = service.exportState(longer(EXPORT_STATE_TIMEOUT, atLeast), LARGEST_BYTES);
        return JSON.writeValueAsBytes(object(Service.EXPORT_STATE, state));
    }

    private static JsonNode object(String method, byte[] json) throws CallFailed, IOException {
        return read(new ByteArrayInputStream(json))
                .orElseThrow(() -> CallFailed.badReply(method, "the answer is not a JSON object"));
    }

    private static Duration longer(Duration one, Duration other) {
        return one.compareTo(other) > 0 ? one : other;
    }
}
