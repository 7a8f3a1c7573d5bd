package dev.slotrun;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.MalformedJsonException;
import dev.slotrun.base.StrictJson;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** One immutable JSON value, exactly as it was written: every digit, escape and key order is kept. */
public final class Json implements JsonText.Verbatim {
    private final byte[] utf8;

    /** Takes bytes that {@link StrictJson#compact} returned. */
    Json(byte[] utf8) {
        this.utf8 = utf8;
    }

    /**
     * Reads JSON text.
     *
     * @throws IllegalArgumentException with the line and column, if the text is not exactly one value
     */
    public static Json parse(String text) {
        return parse(text.getBytes(UTF_8));
    }

    /**
     * Reads the content of a file: UTF-8, or UTF-16 that starts with a BOM.
     *
     * @throws IllegalArgumentException with the line and column, if the content is not exactly one value
     */
    public static Json parse(byte[] content) {
        try {
            return new Json(StrictJson.compact(startsWithUtf16Bom(content) ? utf16ToUtf8(content) : content));
        } catch (MalformedJsonException error) {
            throw new IllegalArgumentException(error.getMessage(), error);
        }
    }

    /** Converts a record, map, list, string, number or null through Jackson. */
    public static Json of(@Nullable Object value) {
        try {
            return value instanceof Json json ? json : parse(Binding.MAPPER.writeValueAsString(value));
        } catch (JsonProcessingException error) {
            throw new IllegalArgumentException("cannot convert to JSON: " + error.getOriginalMessage(), error);
        }
    }

    /**
     * Binds the value to a type, such as a record or {@code JsonNode}, through Jackson. Unknown keys are ignored.
     *
     * @throws IllegalArgumentException if the value does not fit the type, or would lose digits in it
     */
    public <T> T as(Class<T> type) {
        try {
            return Binding.MAPPER.readValue(toString(), type);
        } catch (JsonProcessingException error) {
            throw new IllegalArgumentException(
                    "the value does not fit %s: %s".formatted(type.getSimpleName(), error.getOriginalMessage()), error);
        }
    }

    /** The length of the text in UTF-8, in bytes. */
    public int size() {
        return utf8.length;
    }

    /** The text in UTF-8, as a new array. */
    public byte[] toBytes() {
        return utf8.clone();
    }

    /** The text in UTF-8, read-only and not copied. */
    public ByteBuffer asBuffer() {
        return ByteBuffer.wrap(utf8).asReadOnlyBuffer();
    }

    /** Writes the text in UTF-8. */
    @Override
    public void writeTo(OutputStream out) throws IOException {
        out.write(utf8);
    }

    /** The text, with no whitespace between its tokens. */
    @Override
    public String toString() {
        return new String(utf8, UTF_8);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Json json && Arrays.equals(utf8, json.utf8);
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(utf8);
    }

    private static boolean startsWithUtf16Bom(byte[] content) {
        int mark = content.length < 2 ? 0 : ByteBuffer.wrap(content).getChar();
        return mark == 0xFEFF || mark == 0xFFFE;
    }

    private static byte[] utf16ToUtf8(byte[] content) {
        try {
            return UTF_16.newDecoder()
                    .decode(ByteBuffer.wrap(content))
                    .toString()
                    .getBytes(UTF_8);
        } catch (CharacterCodingException error) {
            throw new IllegalArgumentException("it starts as UTF-16 but is cut or broken; save it as UTF-8", error);
        }
    }

    /** Loaded on first use: data binding is slow to start, and most commands never need it. */
    private static final class Binding {
        static final ObjectMapper MAPPER = JsonMapper.builder(StrictJson.FACTORY.copy())
                .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
                .disable(DeserializationFeature.ACCEPT_FLOAT_AS_INT)
                .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
                .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
                .build();
    }
}
