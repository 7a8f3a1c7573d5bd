package dev.slotrun.relay.internal.node;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import dev.slotrun.base.StrictJson;
import dev.slotrun.base.Text;
import java.io.IOException;
import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.Base64;
import java.util.BitSet;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What a script takes out of a secret before it uses it: the fields of JSON, and the password of a URL. */
final class SecretParts {
    /** A shorter field is a port, a region or a user such as "admin", unless its name says otherwise. */
    private static final int SHORTEST_FIELD = 8;

    private static final Pattern SECRET_NAME = Pattern.compile("(?i)pass|pwd|secret|token|key|pin|credential|auth");
    private static final Pattern URL_PASSWORD = Pattern.compile("://[^\\s/:@]*+:([^\\s/]+)@");
    /** It starts as a brace, and then a quote or white space, do. */
    private static final Pattern BASE64_OBJECT = Pattern.compile("e[wy][\\w+/=\\s-]++");

    private final List<String> parts = new ArrayList<>();

    private SecretParts() {}

    /** The secret comes first. */
    static Stream<String> of(String secret) {
        SecretParts found = new SecretParts();
        found.add(secret);
        return Stream.concat(
                Stream.of(secret, secret.strip()),
                found.parts.stream().filter(part -> part.strip().length() >= Spellings.SHORTEST_PART));
    }

    private void add(String part) {
        parts.add(part);
        for (Matcher url = URL_PASSWORD.matcher(part); url.find(); ) {
            parts.add(url.group(1));
            parts.add(URLDecoder.decode(
                    url.group(1).replaceAll("%(?!\\p{XDigit}{2})", "%25").replace("+", "%2B"), UTF_8));
        }
        String text = Text.withoutBom(part).strip();
        try {
            if (text.startsWith("{") || text.startsWith("[")) {
                addFields(text);
            } else if (BASE64_OBJECT.matcher(text).matches()) {
                addFields(new String(
                        Base64.getMimeDecoder().decode(text.replace('-', '+').replace('_', '/')), UTF_8));
            }
        } catch (IOException | IllegalArgumentException _) {
            // It only looked like JSON or Base64, and is masked whole all the same.
        }
    }

    private void addFields(String json) throws IOException {
        try (JsonParser in = StrictJson.FACTORY.createParser(json)) {
            // By depth, whether a name on the way there is a secret's.
            BitSet named = new BitSet();
            for (JsonToken token; (token = in.nextToken()) != null; ) {
                int depth = in.getParsingContext().getNestingDepth();
                if (token == JsonToken.FIELD_NAME) {
                    named.set(depth, SECRET_NAME.matcher(in.getText()).find());
                } else if (token.isStructEnd()) {
                    named.clear(depth + 1);
                } else if ((token == JsonToken.VALUE_STRING || token.isNumeric())
                        && (in.getTextLength() >= SHORTEST_FIELD || !named.isEmpty())) {
                    add(in.getText());
                }
            }
        }
    }
}
