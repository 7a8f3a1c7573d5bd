package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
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

    /** Of all of a user's values together. A PEM bundle of 64 KiB fits. */
    private static final int MOST_OWN_SPELLINGS = 5000;

    private static final int MOST_OWN_CHARS = 6 << 20;

    /** How a {@link dev.slotrun.base.MalformedJsonException} begins. The parser's own words follow. */
    private static final Pattern PLACE_IN_JSON = Pattern.compile("line -?\\d+, column -?\\d+: ");

    private static final Pattern QUOTE = Pattern.compile(" ?\\(?['\"`]");

    /** One char a byte. */
    private final List<String> patterns;

    private final List<String> breakable;

    private final Map<String, String> values = new LinkedHashMap<>();

    /**
     * {@code selected} and the keys of the user's {@code own} are names without the prefix. A value of the service's stays
     * masked once the user has their own, since an earlier node or run may have had it.
     */
    Secrets(Map<String, String> environment, Map<String, String> own, List<String> selected) {
        requireMaskable(own);
        for (String name : selected) {
            values.computeIfAbsent(name, _ -> environment.get(PREFIX + name));
        }
        List<String> parts = Stream.concat(values.values().stream(), own.values().stream())
                .filter(value -> !value.isBlank())
                .flatMap(SecretParts::of)
                .distinct()
                .toList();
        values.putAll(own);
        patterns = spellings(parts.stream());
        // A short secret is no stronger for being twice as long in hex.
        breakable = spellings(parts.stream().filter(part -> part.length() >= BrokenSecrets.SHORTEST_SECRET));
    }

    /** Null if it is not set. */
    @Nullable
    String valueOf(String name) {
        return values.get(name);
    }

    /** Each spelling costs the service memory, and a search of all that is logged. */
    private static void requireMaskable(Map<String, String> own) {
        Set<String> seen = new HashSet<>();
        AtomicLong chars = new AtomicLong();
        own.forEach((name, value) -> {
            if (SecretParts.of(value)
                    .distinct()
                    .flatMap(Spellings::of)
                    .filter(seen::add)
                    .anyMatch(spelling ->
                            seen.size() > MOST_OWN_SPELLINGS || chars.addAndGet(spelling.length()) > MOST_OWN_CHARS)) {
                throw new Credentials.Unusable(
                        "the user's secret %s has too many lines, fields or escapes to mask; shorten it, or encode it as hex"
                                .formatted(name));
            }
        });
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
