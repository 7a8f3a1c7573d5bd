package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.relay.internal.plan.Provider;
import dev.slotrun.relay.internal.plan.ValueText;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The values that no log may show. They are matched as bytes, so a log that is not UTF-8 is masked too. */
final class Secrets {
    static final String PREFIX = "SECRET_";

    private static final byte[] MASK = "***".getBytes(UTF_8);

    /** A shorter line of a secret, or a shorter key, is a brace or a placeholder; masking it would garble every log. */
    private static final int SHORTEST_PART = 4;

    private static final int SHORTEST_KEY = 8;

    /** One char a byte. */
    private final List<String> patterns;

    /** Takes every {@code SECRET_*} of the service, as a value may reach a node that was not given it, and the keys. */
    Secrets(Map<String, String> environment) {
        Stream<String> secrets = environment.entrySet().stream()
                .filter(variable -> variable.getKey().startsWith(PREFIX))
                .map(Map.Entry::getValue);
        Stream<String> keys = Arrays.stream(Provider.values())
                .map(provider -> environment.getOrDefault(provider.keyVariable(), ""))
                .filter(key -> key.length() >= SHORTEST_KEY);
        patterns = Stream.concat(secrets, keys)
                .filter(value -> !value.isBlank())
                .flatMap(Secrets::spellings)
                .distinct()
                .map(spelling -> new String(spelling.getBytes(UTF_8), ISO_8859_1))
                .toList();
    }

    /** The value; its lines, which may be printed indented or with other endings; and its JSON and Python escapes. */
    private static Stream<String> spellings(String value) {
        String quoted = ValueText.quoted(value);
        String json = quoted.substring(1, quoted.length() - 1);
        String asciiJson = json.chars()
                .mapToObj(c -> c < 0x7f ? Character.toString(c) : "\\u%04x".formatted(c))
                .collect(Collectors.joining());
        String repr = json.replace("\\\"", "\"");
        return Stream.concat(
                Stream.of(value, value.strip(), json, asciiJson, repr, repr.replace("'", "\\'")),
                value.lines().map(String::strip).filter(line -> line.length() >= SHORTEST_PART));
    }

    String mask(String text) {
        return patterns.isEmpty() ? text : new String(new Masker().process(text.getBytes(UTF_8), true), UTF_8);
    }

    /** As {@link #mask}, and drops the word that a JSON parser quotes, which may be the start of a secret. */
    String maskError(String message) {
        return patterns.isEmpty() ? message : mask(message).replaceAll("(Unrecognized token) '[^']*'", "$1");
    }

    Masker masker() {
        return new Masker();
    }

    /** Masks one stream. It holds back only an end that may yet turn out to start a secret. Not thread-safe. */
    final class Masker {
        private String held = "";
        private BitSet hidden = new BitSet();
        private boolean insideMask;

        byte[] next(byte[] chunk) {
            return patterns.isEmpty() ? chunk : process(chunk, false);
        }

        byte[] finish() {
            return process(new byte[0], true);
        }

        private byte[] process(byte[] chunk, boolean last) {
            String text = held + new String(chunk, ISO_8859_1);
            int settled = text.length();
            for (String pattern : patterns) {
                for (int at = text.indexOf(pattern); at >= 0; at = text.indexOf(pattern, at + 1)) {
                    hidden.set(at, at + pattern.length());
                }
                for (int at = Math.max(0, text.length() - pattern.length() + 1); !last && at < settled; at++) {
                    if (text.regionMatches(at, pattern, 0, text.length() - at)) {
                        settled = at;
                    }
                }
            }
            byte[] bytes = text.getBytes(ISO_8859_1);
            var shown = new ByteArrayOutputStream(settled);
            for (int at = 0; at < settled; ) {
                boolean masked = hidden.get(at);
                int change = masked ? hidden.nextClearBit(at) : hidden.nextSetBit(at);
                int end = change < 0 ? settled : Math.min(change, settled);
                if (!masked) {
                    shown.write(bytes, at, end - at);
                } else if (!insideMask) {
                    shown.writeBytes(MASK);
                }
                insideMask = masked;
                at = end;
            }
            held = text.substring(settled);
            hidden = hidden.get(settled, text.length());
            return shown.toByteArray();
        }
    }
}
