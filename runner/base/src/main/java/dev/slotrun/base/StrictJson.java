package dev.slotrun.base;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonLocation;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.StreamWriteConstraints;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.CoderResult;
import java.util.Arrays;
import java.util.regex.Pattern;

/** Checks that bytes are exactly one RFC 8259 value, and never re-encodes it: no digit or escape can change. */
public final class StrictJson {
    public static final int MAX_DEPTH = 1000;

    /** No limit on the length of numbers, names or strings, and room for an envelope around the deepest value. */
    public static final JsonFactory FACTORY = JsonFactory.builder()
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxNestingDepth(MAX_DEPTH + 16)
                    .maxNumberLength(Integer.MAX_VALUE)
                    .maxNameLength(Integer.MAX_VALUE)
                    .maxStringLength(Integer.MAX_VALUE)
                    .build())
            .streamWriteConstraints(StreamWriteConstraints.builder()
                    .maxNestingDepth(MAX_DEPTH + 16)
                    .build())
            // A shared table of names would let one step's keys stay in memory, or collide on purpose.
            .disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
            .build();

    private static final String JACKSON_ADVICE =
            "(?s):? ?(enable `|\\(for \\w+ starting at|\\(start marker at|\\(not recognized as one since).*";

    private StrictJson() {}

    /** Returns the value without its BOM and without the whitespace between tokens. */
    public static byte[] compact(byte[] bytes) throws MalformedJsonException {
        byte[] copy = bytes.clone();
        int length = compactInPlace(copy);
        return length == copy.length ? copy : Arrays.copyOf(copy, length);
    }

    /** As {@link #compact}, at the start of the same array. Returns the value's length. */
    public static int compactInPlace(byte[] bytes) throws MalformedJsonException {
        int start = hasBom(bytes) ? 3 : 0;
        requireUtf8(bytes, start);
        requireOneValue(bytes, start);
        return withoutWhitespace(bytes, start);
    }

    /** Jackson's complaint, without its advice on Jackson's own settings. */
    public static MalformedJsonException explain(JsonProcessingException error) {
        JsonLocation place = error.getLocation() == null ? JsonLocation.NA : error.getLocation();
        String reason = Pattern.compile(JACKSON_ADVICE)
                .matcher(error.getOriginalMessage())
                .replaceFirst("");
        return new MalformedJsonException(place.getLineNr(), place.getColumnNr(), reason);
    }

    private static boolean hasBom(byte[] bytes) {
        return bytes.length >= 3 && bytes[0] == (byte) 0xEF && bytes[1] == (byte) 0xBB && bytes[2] == (byte) 0xBF;
    }

    private static void requireUtf8(byte[] bytes, int start) throws MalformedJsonException {
        CharsetDecoder decoder = UTF_8.newDecoder();
        ByteBuffer in = ByteBuffer.wrap(bytes, start, bytes.length - start);
        CharBuffer discarded = CharBuffer.allocate(Math.clamp(bytes.length, 2, 8192));
        CoderResult result;
        do {
            result = decoder.decode(in, discarded.clear(), true);
        } while (result.isOverflow());
        if (result.isError()) {
            String before = new String(bytes, start, in.position() - start, UTF_8);
            throw new MalformedJsonException(
                    1 + (int) before.chars().filter(c -> c == '\n').count(),
                    before.length() - before.lastIndexOf('\n'),
                    "byte 0x%02X is not UTF-8; save the text as UTF-8".formatted(bytes[in.position()]));
        }
    }

    private static void requireOneValue(byte[] bytes, int start) throws MalformedJsonException {
        // A reader, because Jackson would guess UTF-16 from bytes that hold a NUL.
        var text = new InputStreamReader(new ByteArrayInputStream(bytes, start, bytes.length - start), UTF_8);
        try (JsonParser parser = FACTORY.createParser(text)) {
            int depth = 0;
            do {
                JsonToken token = parser.nextToken();
                if (token == null) {
                    throw at(parser.currentLocation(), "there is no value");
                }
                depth += token.isStructStart() ? 1 : token.isStructEnd() ? -1 : 0;
                if (depth > MAX_DEPTH) {
                    throw at(
                            parser.currentTokenLocation(),
                            "nested %d levels deep or more, over the limit of %d".formatted(depth, MAX_DEPTH));
                }
            } while (depth > 0);
            if (parser.nextToken() != null) {
                throw at(parser.currentTokenLocation(), "a second value follows the first; put them in one array");
            }
        } catch (JsonProcessingException error) {
            throw explain(error);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static MalformedJsonException at(JsonLocation place, String reason) {
        return new MalformedJsonException(place.getLineNr(), place.getColumnNr(), reason);
    }

    private static int withoutWhitespace(byte[] valid, int start) {
        int length = 0;
        boolean inString = false;
        for (int at = start; at < valid.length; at++) {
            byte next = valid[at];
            if (inString || next > ' ') {
                valid[length++] = next;
            }
            if (next == '"') {
                inString = !inString;
            } else if (next == '\\') {
                valid[length++] = valid[++at];
            }
        }
        return length;
    }
}
