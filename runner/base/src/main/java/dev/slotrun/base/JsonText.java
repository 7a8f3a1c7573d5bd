package dev.slotrun.base;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonGenerator.Feature;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Maps and lists to and from JSON with Jackson's streaming half, which starts far faster than data binding. */
public final class JsonText {
    private static final int HEAP_A_PART = 48;

    private JsonText() {}

    /** A value that is JSON text already. */
    public interface Verbatim {
        void writeTo(OutputStream out) throws IOException;
    }

    /** An ordered map of alternating keys and values. */
    public static Map<String, Object> object(Object... keysAndValues) {
        Map<String, Object> object = new LinkedHashMap<>();
        for (int at = 0; at < keysAndValues.length; at += 2) {
            object.put((String) keysAndValues[at], keysAndValues[at + 1]);
        }
        return object;
    }

    /** Bytes become Base64. Anything else but a map, a collection, a number, a boolean or a {@link Verbatim} is its text. */
    public static byte[] write(Object value) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(1024);
        try {
            write(value, bytes);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return bytes.toByteArray();
    }

    /** As {@link #write(Object)}, in fixed memory. It neither flushes nor closes the stream. */
    public static void write(Object value, OutputStream stream) throws IOException {
        try (JsonGenerator out = StrictJson.FACTORY.createGenerator(stream)) {
            out.disable(Feature.AUTO_CLOSE_TARGET).disable(Feature.FLUSH_PASSED_TO_STREAM);
            write(out, value);
        }
    }

    /** What reading it takes: its text is copied twice, and each list, object and item needs far more than its few bytes. */
    public static long heapOnceRead(byte[] json) {
        long parts = 0;
        for (byte next : json) {
            parts += next == ',' || next == '[' || next == '{' ? 1 : 0;
        }
        return 2L * json.length + HEAP_A_PART * parts;
    }

    /** Reads one object. A key whose value is null is left out. */
    public static Map<String, Object> readObject(byte[] json) throws IOException {
        return readObject(json, json.length, List.of());
    }

    /**
     * As {@link #readObject(byte[])}, but the value that these keys lead to is given as the bytes of its JSON, so that it
     * keeps every digit and every null. It changes the array.
     */
    public static Map<String, Object> readObjectKeeping(byte[] json, String... keys) throws IOException {
        try {
            return readObject(json, StrictJson.compactInPlace(json), List.of(keys));
        } catch (MalformedJsonException malformed) {
            throw new IOException("it is not JSON at " + malformed.getMessage(), malformed);
        }
    }

    /** Reads one value that is not null. */
    public static Object readValue(byte[] json) throws IOException {
        try (JsonParser in = StrictJson.FACTORY.createParser(json)) {
            Object value = in.nextToken() == null ? null : readValue(in);
            if (value == null || in.nextToken() != null) {
                throw new IOException("expected one JSON value");
            }
            return value;
        }
    }

    private static Map<String, Object> readObject(byte[] json, int length, List<String> kept) throws IOException {
        // Only with a table of names does Jackson count bytes. This one goes with the call, so no caller's names stay.
        JsonFactory factory = kept.isEmpty()
                ? StrictJson.FACTORY
                : StrictJson.FACTORY
                        .rebuild()
                        .enable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
                        .build();
        try (JsonParser in = factory.createParser(json, 0, length)) {
            if (in.nextToken() != JsonToken.START_OBJECT) {
                throw new IOException("expected a JSON object");
            }
            Map<String, Object> object = readFields(in, json, kept);
            if (in.nextToken() != null) {
                throw new IOException("there is more after the JSON object");
            }
            return object;
        }
    }

    private static void write(JsonGenerator out, @Nullable Object value) throws IOException {
        if (value instanceof Map<?, ?> object) {
            out.writeStartObject();
            for (Map.Entry<?, ?> field : object.entrySet()) {
                out.writeFieldName(field.getKey().toString());
                write(out, field.getValue());
            }
            out.writeEndObject();
        } else if (value instanceof Collection<?> array) {
            out.writeStartArray();
            for (Object item : array) {
                write(out, item);
            }
            out.writeEndArray();
        } else if (value instanceof Verbatim exact) {
            // Its bytes go out as they are: nothing parses and prints them again.
            out.writeRawValue("");
            out.flush();
            exact.writeTo((OutputStream) out.getOutputTarget());
        } else if (value instanceof byte[] content) {
            out.writeBinary(content);
        } else if (value == null || value instanceof Number || value instanceof Boolean) {
            out.writeObject(value);
        } else {
            out.writeString(value.toString());
        }
    }

    private static Map<String, Object> readFields(JsonParser in, byte[] json, List<String> kept) throws IOException {
        Map<String, Object> object = new LinkedHashMap<>();
        while (in.nextToken() != JsonToken.END_OBJECT) {
            String name = in.currentName();
            in.nextToken();
            boolean leadsThere = !kept.isEmpty() && kept.getFirst().equals(name);
            Object value;
            if (leadsThere && kept.size() == 1) {
                int start = (int) in.currentTokenLocation().getByteOffset();
                in.skipChildren().finishToken();
                value = Arrays.copyOfRange(
                        json, start, (int) in.currentLocation().getByteOffset());
            } else if (leadsThere && in.currentToken() == JsonToken.START_OBJECT) {
                value = readFields(in, json, kept.subList(1, kept.size()));
            } else {
                value = readValue(in);
            }
            if (value != null) {
                object.put(name, value);
            }
        }
        return object;
    }

    private static @Nullable Object readValue(JsonParser in) throws IOException {
        return switch (in.currentToken()) {
            case START_OBJECT -> readFields(in, new byte[0], List.of());
            case START_ARRAY -> {
                List<@Nullable Object> array = new ArrayList<>();
                while (in.nextToken() != JsonToken.END_ARRAY) {
                    array.add(readValue(in));
                }
                yield array;
            }
            // Parsing thousands of digits exactly takes quadratic time, and no setting needs them.
            case VALUE_NUMBER_INT -> in.getTextLength() < 19 ? in.getNumberValue() : Double.valueOf(in.getText());
            case VALUE_NUMBER_FLOAT -> in.getDoubleValue();
            case VALUE_TRUE, VALUE_FALSE -> in.getBooleanValue();
            case VALUE_NULL -> null;
            default -> in.getText();
        };
    }
}
