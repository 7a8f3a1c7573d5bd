package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The secrets that one Relay's runs are given, which no log may show. It knows no others, or a step could guess at them
 * and watch for the mask. They are matched as bytes, so a log that is not UTF-8 is masked too.
 */
final class Secrets {
    static final String PREFIX = "SECRET_";

    private static final int PIECE_BYTES = 1 << 16;

    /** How a {@link dev.slotrun.base.MalformedJsonException} begins. The parser's own words follow. */
    private static final Pattern PLACE_IN_JSON = Pattern.compile("line -?\\d+, column -?\\d+: ");

    private static final Pattern QUOTE = Pattern.compile(" ?\\(?['\"`]");

    /** One char a byte. */
    private final List<String> patterns;

    private final List<String> breakable;

    private final Map<String, String> variables = new HashMap<>();

    /** {@code selected} are names without the prefix. */
    Secrets(Map<String, String> environment, List<String> selected) {
        selected.stream()
                .map(PREFIX::concat)
                .filter(environment::containsKey)
                .forEach(name -> variables.put(name, Objects.requireNonNull(environment.get(name))));
        List<String> parts = selected.stream()
                .map(name -> environment.getOrDefault(PREFIX + name, ""))
                .filter(value -> !value.isBlank())
                .flatMap(SecretParts::of)
                .distinct()
                .toList();
        patterns = spellings(parts.stream());
        // A short secret is no stronger for being twice as long in hex.
        breakable = spellings(parts.stream().filter(part -> part.length() >= BrokenSecrets.SHORTEST_SECRET));
    }

    /** Null if it is not set. */
    @Nullable
    String valueOf(String name) {
        return variables.get(PREFIX + name);
    }

    private static List<String> spellings(Stream<String> parts) {
        return parts.flatMap(Spellings::of)
                .distinct()
                .map(spelling -> new String(spelling.getBytes(UTF_8), ISO_8859_1))
                .toList();
    }

    String mask(String text) {
        if (patterns.isEmpty()) {
            return text;
        }
        byte[] bytes = text.getBytes(UTF_8);
        var shown = new ByteArrayOutputStream(bytes.length);
        StreamMasker masker = masker();
        for (int at = 0; at < bytes.length; at += PIECE_BYTES) {
            shown.writeBytes(masker.next(Arrays.copyOfRange(bytes, at, Math.min(bytes.length, at + PIECE_BYTES))));
        }
        shown.writeBytes(masker.finish());
        return shown.toString(UTF_8);
    }

    /** As {@link #mask}, for a text that was cut at a mark. The cut is widened, as it may have gone through a secret. */
    String maskCut(String text, String mark) {
        String masked = mask(text);
        if (!masked.contains(mark)) {
            return masked;
        }
        int margin = patterns.stream().mapToInt(String::length).max().orElse(0);
        return masked.substring(0, Math.max(0, masked.indexOf(mark) - margin))
                + mark
                + masked.substring(Math.min(masked.length(), masked.lastIndexOf(mark) + mark.length() + margin));
    }

    /** As {@link #mask}, and ends a parser's complaint before it quotes anything, which may be a part of a secret. */
    String maskError(String message) {
        String masked = mask(message);
        Matcher place = PLACE_IN_JSON.matcher(masked);
        Matcher quote = QUOTE.matcher(masked);
        return !patterns.isEmpty() && place.find() && quote.find(place.end())
                ? masked.substring(0, quote.start())
                : masked;
    }

    StreamMasker masker() {
        return new StreamMasker(patterns, breakable);
    }
}
