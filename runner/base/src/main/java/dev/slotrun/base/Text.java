package dev.slotrun.base;

import static java.nio.charset.StandardCharsets.UTF_16BE;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_32BE;
import static java.nio.charset.StandardCharsets.UTF_32LE;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** Text as editors save it, and as the jars carry it. */
public final class Text {
    private Text() {}

    public static String withoutBom(String text) {
        return text.startsWith("\uFEFF") ? text.substring(1) : text;
    }

    /** UTF-8, or what its byte-order mark says: Windows PowerShell's {@code >} writes UTF-16. */
    public static String decode(byte[] bytes) {
        return withoutBom(new String(bytes, charsetOf(bytes)));
    }

    /** As {@link #decode}, for text of which no byte may be lost. Nothing if one does not fit. */
    public static Optional<String> decodeExactly(byte[] bytes) {
        try {
            return Optional.of(withoutBom(
                    charsetOf(bytes).newDecoder().decode(ByteBuffer.wrap(bytes)).toString()));
        } catch (CharacterCodingException misfit) {
            return Optional.empty();
        }
    }

    private static Charset charsetOf(byte[] bytes) {
        for (Charset marked : List.of(UTF_32LE, UTF_32BE, UTF_16LE, UTF_16BE)) {
            byte[] mark = "\uFEFF".getBytes(marked);
            if (Arrays.equals(bytes, 0, Math.min(bytes.length, mark.length), mark, 0, mark.length)) {
                return marked;
            }
        }
        return UTF_8;
    }

    /** A UTF-8 file of the jar, named from the package of {@code beside}. */
    public static String resource(Class<?> beside, String name) {
        try (InputStream text = Objects.requireNonNull(beside.getResourceAsStream(name), name)) {
            return new String(text.readAllBytes(), UTF_8);
        } catch (IOException damagedJar) {
            throw new IllegalStateException(damagedJar);
        }
    }
}
