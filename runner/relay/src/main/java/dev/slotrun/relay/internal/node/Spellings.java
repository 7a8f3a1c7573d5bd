package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.relay.internal.text.ValueText;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The forms in which a text gets into a log by accident: quoted, in a URL, or in a header. */
final class Spellings {
    /** A shorter part of a secret is a brace or a placeholder; masking it would garble every log. */
    static final int SHORTEST_PART = 4;

    /** What stays as it is in Python's quote, by default and with nothing safe, in requests, and in JavaScript. */
    private static final List<String> SAFE_IN_URLS =
            List.of("_.-~/", "_.-~", "_.-~!#$%&'()*+,/:;=?@[]", "_.-~!*'()", "_.-*");

    private static final HexFormat HEX = HexFormat.of();

    private Spellings() {}

    /** Its lines count too, since they may be printed indented or with other endings. */
    static Stream<String> of(String text) {
        Stream<String> lines = text.lines().map(String::strip).filter(line -> line.length() >= SHORTEST_PART);
        // Twice, as when an exception quotes a request's body.
        Stream<String> quoted = Stream.concat(Stream.of(text), lines)
                .flatMap(Spellings::quoted)
                .distinct()
                .flatMap(Spellings::quoted);
        return Stream.of(quoted, inUrls(text), encoded(text.getBytes(UTF_8))).flatMap(forms -> forms);
    }

    /** As it is, in JSON, and as Python's repr, ascii and repr of bytes show it between either kind of quotes. */
    private static Stream<String> quoted(String text) {
        if (text.chars().allMatch(c -> c >= ' ' && c < 0x7f && c != '"' && c != '\'' && c != '\\')) {
            return Stream.of(text);
        }
        String quoted = ValueText.quoted(text);
        String json = quoted.substring(1, quoted.length() - 1);
        String pythonJson = replace(text.chars(), c -> c >= ' ' && c != '"' && c != '\\', Spellings::jsonEscape);
        String asciiJson = replace(pythonJson.chars(), c -> c < 0x7f, Spellings::jsonEscape);
        Stream<String> python = Stream.of(
                        repr(text, Spellings::isPrintable), repr(text, _ -> false), repr(bytes(text), _ -> false))
                .flatMap(repr -> Stream.of(repr, repr.replace("'", "\\'")));
        return Stream.concat(Stream.of(text, json, pythonJson, asciiJson), python);
    }

    private static String jsonEscape(int c) {
        int brief = "\"\\\b\f\n\r\t".indexOf(c);
        return brief >= 0 ? "\\" + "\"\\bfnrt".charAt(brief) : "\\u" + HEX.toHexDigits((char) c);
    }

    private static String repr(String text, IntPredicate staysBeyondAscii) {
        return replace(text.codePoints(), c -> c < 0x7f ? c >= ' ' && c != '\\' : staysBeyondAscii.test(c), c -> {
            int brief = "\\\n\r\t".indexOf(c);
            if (brief >= 0) {
                return "\\" + "\\nrt".charAt(brief);
            }
            return c <= 0xff
                    ? "\\x" + HEX.toHexDigits((byte) c)
                    : c <= 0xffff ? "\\u" + HEX.toHexDigits((char) c) : "\\U" + HEX.toHexDigits(c);
        });
    }

    private static boolean isPrintable(int c) {
        return switch (Character.getType(c)) {
            case Character.CONTROL, Character.FORMAT, Character.PRIVATE_USE, Character.UNASSIGNED -> false;
            default -> !Character.isSpaceChar(c);
        };
    }

    private static Stream<String> inUrls(String text) {
        HexFormat upper = HEX.withUpperCase();
        return SAFE_IN_URLS.stream()
                .map(safe -> replace(
                        bytes(text).chars(),
                        c -> (c < 0x7f && Character.isLetterOrDigit(c)) || safe.indexOf(c) >= 0,
                        c -> "%" + upper.toHexDigits((byte) c)))
                .flatMap(url -> Stream.of(url, url.replace("%20", "+")));
    }

    /** Hex, and Base64: in lines of 76, and at each of the three places that it can have in a longer text. */
    private static Stream<String> encoded(byte[] bytes) {
        Stream<String> base64 = Stream.concat(
                        Base64.getMimeEncoder().encodeToString(bytes).lines(),
                        Stream.of(0, 1, 2).flatMap(before -> base64After(before, bytes)))
                .flatMap(form -> Stream.of(form, form.replace('+', '-').replace('/', '_')));
        return Stream.concat(base64, Stream.of(HEX.formatHex(bytes)))
                .filter(form -> form.replace("=", "").length() > SHORTEST_PART);
    }

    /** The characters that these bytes alone decide, with more after them and with nothing. */
    private static Stream<String> base64After(int before, byte[] bytes) {
        byte[] shifted = new byte[before + bytes.length];
        System.arraycopy(bytes, 0, shifted, before, bytes.length);
        String all = Base64.getEncoder().encodeToString(shifted);
        int start = Math.ceilDiv(before * Byte.SIZE, 6);
        return Stream.of(all.substring(start), all.substring(start, shifted.length * Byte.SIZE / 6));
    }

    /** One char for each byte of its UTF-8. */
    private static String bytes(String text) {
        return new String(text.getBytes(UTF_8), ISO_8859_1);
    }

    private static String replace(IntStream text, IntPredicate stays, IntFunction<String> escape) {
        StringBuilder replaced = new StringBuilder();
        text.forEach(c -> replaced.append(stays.test(c) ? Character.toString(c) : escape.apply(c)));
        return replaced.toString();
    }
}
